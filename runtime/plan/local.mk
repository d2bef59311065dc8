libruntime_la_SOURCES += \
	runtime/plan/batch.c runtime/plan/batch.h \
	runtime/plan/binding.c runtime/plan/binding.h \
	runtime/plan/codec.c \
	runtime/plan/describe.c runtime/plan/describe.h \
	runtime/plan/devices.c runtime/plan/devices.h \
	runtime/plan/environment.c runtime/plan/environment.h \
	runtime/plan/fold.c runtime/plan/fold.h \
	runtime/plan/hostfile.c runtime/plan/hostfile.h \
	runtime/plan/hostline.c runtime/plan/hostline.h \
	runtime/plan/hostlist.c runtime/plan/hostlist.h \
	runtime/plan/hostnames.c runtime/plan/hostnames.h \
	runtime/plan/hostsource.c runtime/plan/hostsource.h \
	runtime/plan/layout.c runtime/plan/layout.h \
	runtime/plan/memory.c runtime/plan/memory.h \
	runtime/plan/number.c runtime/plan/number.h \
	runtime/plan/placement.c runtime/plan/placement.h \
	runtime/plan/plan.c runtime/plan/plan.h \
	runtime/plan/ranges.c runtime/plan/ranges.h \
	runtime/plan/rankmap.c runtime/plan/rankmap.h \
	runtime/plan/request.h \
	runtime/plan/table.h \
	runtime/plan/topology.c runtime/plan/topology.h \
	runtime/plan/words.c runtime/plan/words.h
