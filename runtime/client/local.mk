libruntime_la_SOURCES += \
	runtime/client/console.c runtime/client/console.h \
	runtime/client/destinations.c runtime/client/destinations.h \
	runtime/client/folding.c runtime/client/folding.h \
	runtime/client/input.c runtime/client/input.h \
	runtime/client/merge.c runtime/client/merge.h \
	runtime/client/output_files.c runtime/client/output_files.h \
	runtime/client/patience.c runtime/client/patience.h \
	runtime/client/pattern.c runtime/client/pattern.h \
	runtime/client/preload.c runtime/client/preload.h \
	runtime/client/rank_outputs.c runtime/client/rank_outputs.h \
	runtime/client/root.c runtime/client/root.h \
	runtime/client/signals.c runtime/client/signals.h \
	runtime/client/sink.c runtime/client/sink.h \
	runtime/client/spool.c runtime/client/spool.h \
	runtime/client/stdin_reader.c runtime/client/stdin_reader.h \
	runtime/client/terminal.c runtime/client/terminal.h \
	runtime/client/timing.c runtime/client/timing.h
