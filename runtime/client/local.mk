libruntime_a_SOURCES += \
	runtime/client/console.c runtime/client/console.h \
	runtime/client/destinations.c runtime/client/destinations.h \
	runtime/client/drain.c runtime/client/drain.h \
	runtime/client/exit_codes.c runtime/client/exit_codes.h \
	runtime/client/folding.c runtime/client/folding.h \
	runtime/client/input.c runtime/client/input.h \
	runtime/client/lookup.c runtime/client/lookup.h \
	runtime/client/merge.c runtime/client/merge.h \
	runtime/client/mpir.c runtime/client/mpir.h \
	runtime/client/output_files.c runtime/client/output_files.h \
	runtime/client/pattern.c runtime/client/pattern.h \
	runtime/client/progress.c runtime/client/progress.h \
	runtime/client/rank_outputs.c runtime/client/rank_outputs.h \
	runtime/client/run.c runtime/client/run.h \
	runtime/client/session.c runtime/client/session.h \
	runtime/client/signals.c runtime/client/signals.h \
	runtime/client/sink.c runtime/client/sink.h \
	runtime/client/spool.c runtime/client/spool.h \
	runtime/client/standing.c runtime/client/standing.h \
	runtime/client/stdin_reader.c runtime/client/stdin_reader.h \
	runtime/client/terminal.c runtime/client/terminal.h \
	runtime/client/stacks_text.c runtime/client/stacks_text.h \
	runtime/client/wish.c runtime/client/wish.h \
	runtime/client/timing.c runtime/client/timing.h

include runtime/client/each/local.mk
