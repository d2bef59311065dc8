libruntime_la_SOURCES += \
	runtime/messages/fault.c runtime/messages/fault.h \
	runtime/messages/job.c runtime/messages/job.h \
	runtime/messages/stdio.c runtime/messages/stdio.h
