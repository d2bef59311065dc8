libruntime_la_SOURCES += \
	runtime/plan/shape.c runtime/plan/shape.h \
	runtime/tree/loss.h \
	runtime/tree/node.h \
	runtime/tree/preload.h \
	runtime/tree/timing.h \
	runtime/tree/tree.h
