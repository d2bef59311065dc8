libruntime_a_SOURCES += \
	runtime/shell/inspect.c runtime/shell/inspect.h \
	runtime/shell/linkage.c runtime/shell/linkage.h \
	runtime/shell/process.c runtime/shell/process.h \
	runtime/shell/rank_exec.c runtime/shell/rank_exec.h \
	runtime/shell/rank_stdio.c runtime/shell/rank_stdio.h \
	runtime/shell/ranks.c runtime/shell/ranks.h \
	runtime/shell/real_program.c runtime/shell/real_program.h \
	runtime/shell/stacks.c runtime/shell/stacks.h \
	runtime/shell/survivors.c runtime/shell/survivors.h \
	runtime/shell/unwind.c runtime/shell/unwind.h \
	runtime/shell/shell.c runtime/shell/shell.h \
	runtime/shell/shell_job.c runtime/shell/shell_job.h
