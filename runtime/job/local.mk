libruntime_la_SOURCES += \
	runtime/job/descendants.c runtime/job/descendants.h \
	runtime/job/keeper.c runtime/job/keeper.h \
	runtime/job/scratch.c runtime/job/scratch.h \
	runtime/job/sink.c runtime/job/sink.h \
	runtime/job/status.h \
	runtime/job/thread.c runtime/job/thread.h
