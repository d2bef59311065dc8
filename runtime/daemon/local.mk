libruntime_la_SOURCES += \
	runtime/daemon/daemon.c runtime/daemon/daemon.h \
	runtime/daemon/holders.c runtime/daemon/holders.h \
	runtime/daemon/job_stdio.c runtime/daemon/job_stdio.h \
	runtime/daemon/keeper.c runtime/daemon/keeper.h \
	runtime/daemon/output_reader.c runtime/daemon/output_reader.h \
	runtime/daemon/stdin_writer.c runtime/daemon/stdin_writer.h
