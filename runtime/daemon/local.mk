libruntime_la_SOURCES += \
	runtime/daemon/capture.c runtime/daemon/capture.h \
	runtime/daemon/daemon.c runtime/daemon/daemon.h \
	runtime/daemon/feed.c runtime/daemon/feed.h \
	runtime/daemon/keeper.c runtime/daemon/keeper.h
