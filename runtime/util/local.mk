libruntime_a_SOURCES += \
	runtime/util/clock.h \
	runtime/util/descendants.c runtime/util/descendants.h \
	runtime/util/descriptors.c runtime/util/descriptors.h \
	runtime/util/fields.c runtime/util/fields.h \
	runtime/util/loop.c runtime/util/loop.h \
	runtime/util/memory.c runtime/util/memory.h \
	runtime/util/number.c runtime/util/number.h \
	runtime/util/process_status.c runtime/util/process_status.h \
	runtime/util/scratch.c runtime/util/scratch.h \
	runtime/util/span.c runtime/util/span.h \
	runtime/util/status.h \
	runtime/util/strv.c runtime/util/strv.h \
	runtime/util/table.h \
	runtime/util/textfile.c runtime/util/textfile.h \
	runtime/util/thread.c runtime/util/thread.h
