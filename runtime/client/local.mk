libruntime_la_SOURCES += \
	runtime/client/console.c runtime/client/console.h \
	runtime/client/input.c runtime/client/input.h \
	runtime/client/merge.c runtime/client/merge.h \
	runtime/client/patience.c runtime/client/patience.h \
	runtime/client/preload.c runtime/client/preload.h \
	runtime/client/root.c runtime/client/root.h \
	runtime/client/signals.c runtime/client/signals.h \
	runtime/client/sink.c runtime/client/sink.h \
	runtime/client/timing.c runtime/client/timing.h
