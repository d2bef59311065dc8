libruntime_a_SOURCES += \
	runtime/hosts/aliases.c runtime/hosts/aliases.h \
	runtime/hosts/batch.c runtime/hosts/batch.h \
	runtime/hosts/devices.c runtime/hosts/devices.h \
	runtime/hosts/fold.c runtime/hosts/fold.h \
	runtime/hosts/gpus.c runtime/hosts/gpus.h \
	runtime/hosts/hostfile.c runtime/hosts/hostfile.h \
	runtime/hosts/hostline.c runtime/hosts/hostline.h \
	runtime/hosts/hostlist.c runtime/hosts/hostlist.h \
	runtime/hosts/hostnames.c runtime/hosts/hostnames.h \
	runtime/hosts/local.c runtime/hosts/local.h \
	runtime/hosts/ranges.c runtime/hosts/ranges.h \
	runtime/hosts/shape.c runtime/hosts/shape.h \
	runtime/hosts/slurm.c runtime/hosts/slurm.h \
	runtime/hosts/topology.c runtime/hosts/topology.h
