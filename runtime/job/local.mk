libruntime_la_SOURCES += \
	runtime/job/capture.c runtime/job/capture.h \
	runtime/job/console.c runtime/job/console.h \
	runtime/job/daemon.c runtime/job/daemon.h \
	runtime/job/descendants.c runtime/job/descendants.h \
	runtime/job/fault.c runtime/job/fault.h \
	runtime/job/feed.c runtime/job/feed.h \
	runtime/job/input.c runtime/job/input.h \
	runtime/job/keeper.c runtime/job/keeper.h \
	runtime/job/launch.c runtime/job/launch.h \
	runtime/job/loop.c runtime/job/loop.h \
	runtime/job/merge.c runtime/job/merge.h \
	runtime/job/messages.c runtime/job/messages.h \
	runtime/job/patience.c runtime/job/patience.h \
	runtime/job/preload.c runtime/job/preload.h \
	runtime/job/preload_store.c runtime/job/preload_store.h \
	runtime/job/process.c runtime/job/process.h \
	runtime/job/ranks.c runtime/job/ranks.h \
	runtime/job/root.c runtime/job/root.h \
	runtime/job/scratch.c runtime/job/scratch.h \
	runtime/job/settling.c runtime/job/settling.h \
	runtime/job/signals.c runtime/job/signals.h \
	runtime/job/sink.c runtime/job/sink.h \
	runtime/job/status.h \
	runtime/job/thread.c runtime/job/thread.h \
	runtime/job/timing.c runtime/job/timing.h \
	runtime/job/verdict.c runtime/job/verdict.h
