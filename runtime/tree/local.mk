libruntime_la_SOURCES += \
	runtime/plan/shape.c runtime/plan/shape.h \
	runtime/tree/carrier.c runtime/tree/carrier.h \
	runtime/tree/diagnosis.c runtime/tree/diagnosis.h \
	runtime/tree/edge.c runtime/tree/edge.h \
	runtime/tree/gather.c \
	runtime/tree/join.c \
	runtime/tree/launcher.c runtime/tree/launcher.h \
	runtime/tree/links.c runtime/tree/links.h \
	runtime/tree/loss.c runtime/tree/loss.h \
	runtime/tree/members.c \
	runtime/tree/node.c runtime/tree/node.h \
	runtime/tree/notices.c runtime/tree/notices.h \
	runtime/tree/parcel.c runtime/tree/parcel.h \
	runtime/tree/progress.c runtime/tree/progress.h \
	runtime/tree/receive.c \
	runtime/tree/recipe.c runtime/tree/recipe.h \
	runtime/tree/starter.c runtime/tree/starter.h \
	runtime/tree/state.h \
	runtime/tree/suspension.c runtime/tree/suspension.h \
	runtime/tree/ticket.c runtime/tree/ticket.h \
	runtime/tree/transport.h \
	runtime/tree/tree.c runtime/tree/tree.h
