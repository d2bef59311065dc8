libruntime_a_SOURCES += \
	runtime/daemon/daemon.c runtime/daemon/daemon.h \
	runtime/daemon/daemon_jobs.c runtime/daemon/daemon_jobs.h \
	runtime/daemon/holders.c runtime/daemon/holders.h \
	runtime/daemon/job_stdio.c runtime/daemon/job_stdio.h \
	runtime/daemon/output_reader.c runtime/daemon/output_reader.h \
	runtime/daemon/root.c runtime/daemon/root.h \
	runtime/daemon/shells.c runtime/daemon/shells.h \
	runtime/daemon/stdin_writer.c runtime/daemon/stdin_writer.h
