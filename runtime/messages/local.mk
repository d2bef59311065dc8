libruntime_a_SOURCES += \
	runtime/messages/environment.c runtime/messages/environment.h \
	runtime/messages/fault.c runtime/messages/fault.h \
	runtime/messages/job.c runtime/messages/job.h \
	runtime/messages/limits.c runtime/messages/limits.h \
	runtime/messages/lines.c runtime/messages/lines.h \
	runtime/messages/session.c runtime/messages/session.h \
	runtime/messages/stacks.c runtime/messages/stacks.h \
	runtime/messages/stdio.c runtime/messages/stdio.h \
	runtime/messages/survey.c runtime/messages/survey.h
