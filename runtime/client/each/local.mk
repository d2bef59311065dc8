libruntime_a_SOURCES += \
	runtime/client/each/array.c runtime/client/each/array.h \
	runtime/client/each/ensemble.c runtime/client/each/ensemble.h \
	runtime/client/each/joblog.c runtime/client/each/joblog.h \
	runtime/client/each/lines.c runtime/client/each/lines.h \
	runtime/client/each/printer.c runtime/client/each/printer.h \
	runtime/client/each/settings.h \
	runtime/client/each/tally.c runtime/client/each/tally.h \
	runtime/client/each/task_folder.c runtime/client/each/task_folder.h \
	runtime/client/each/task_output.c runtime/client/each/task_output.h \
	runtime/client/each/task_source.c runtime/client/each/task_source.h \
	runtime/client/each/tasks.c runtime/client/each/tasks.h
