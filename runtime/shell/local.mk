libruntime_la_SOURCES += \
	runtime/shell/launch.c runtime/shell/launch.h \
	runtime/shell/preload_store.c runtime/shell/preload_store.h \
	runtime/shell/process.c runtime/shell/process.h \
	runtime/shell/ranks.c runtime/shell/ranks.h
