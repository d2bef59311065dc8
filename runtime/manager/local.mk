libruntime_a_SOURCES += \
	runtime/manager/attempt.c runtime/manager/attempt.h \
	runtime/manager/ending.c runtime/manager/ending.h \
	runtime/manager/failure_summary.c runtime/manager/failure_summary.h \
	runtime/manager/job.c runtime/manager/job.h \
	runtime/manager/manager.c runtime/manager/manager.h \
	runtime/manager/questions.c runtime/manager/questions.h \
	runtime/manager/queue.c runtime/manager/queue.h \
	runtime/manager/requests.c runtime/manager/requests.h \
	runtime/manager/resources.c runtime/manager/resources.h \
	runtime/manager/shares.c runtime/manager/shares.h \
	runtime/manager/spawn.c runtime/manager/spawn.h \
	runtime/manager/state.h \
	runtime/manager/surveys.c runtime/manager/surveys.h \
	runtime/manager/world.c runtime/manager/world.h
