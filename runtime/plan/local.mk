libruntime_a_SOURCES += \
	runtime/plan/binding.c runtime/plan/binding.h \
	runtime/plan/codec.c \
	runtime/plan/cpulist.c runtime/plan/cpulist.h \
	runtime/plan/deal.c runtime/plan/deal.h \
	runtime/plan/describe.c runtime/plan/describe.h \
	runtime/plan/environment.c runtime/plan/environment.h \
	runtime/plan/hostsource.c runtime/plan/hostsource.h \
	runtime/plan/layout.c runtime/plan/layout.h \
	runtime/plan/placement.c runtime/plan/placement.h \
	runtime/plan/plan.c runtime/plan/plan.h \
	runtime/plan/planner.c runtime/plan/planner.h \
	runtime/plan/policy.c runtime/plan/policy.h \
	runtime/plan/rankfile.c runtime/plan/rankfile.h \
	runtime/plan/rankmap.c runtime/plan/rankmap.h \
	runtime/plan/request.h \
	runtime/plan/survey.c runtime/plan/survey.h
