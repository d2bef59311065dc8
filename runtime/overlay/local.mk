libruntime_la_SOURCES += \
	runtime/overlay/channel.c runtime/overlay/channel.h \
	runtime/overlay/channel_backend.h \
	runtime/overlay/edge.c runtime/overlay/edge.h \
	runtime/overlay/gather.c \
	runtime/overlay/join.c \
	runtime/overlay/loss.c runtime/overlay/loss.h \
	runtime/overlay/members.c \
	runtime/overlay/notices.c runtime/overlay/notices.h \
	runtime/overlay/parcel.c runtime/overlay/parcel.h \
	runtime/overlay/receive.c \
	runtime/overlay/shape.c runtime/overlay/shape.h \
	runtime/overlay/state.h \
	runtime/overlay/transport.h \
	runtime/overlay/tree.c runtime/overlay/tree.h
