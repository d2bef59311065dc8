libruntime_a_SOURCES += \
	runtime/overlay/channel.h \
	runtime/overlay/channel_backend.c runtime/overlay/channel_backend.h \
	runtime/overlay/channels.c \
	runtime/overlay/credit.c \
	runtime/overlay/downward.c \
	runtime/overlay/edge.c runtime/overlay/edge.h \
	runtime/overlay/gather.c \
	runtime/overlay/history.c runtime/overlay/history.h \
	runtime/overlay/hostmap.c runtime/overlay/hostmap.h \
	runtime/overlay/join.c \
	runtime/overlay/loss.c runtime/overlay/loss.h \
	runtime/overlay/members.c \
	runtime/overlay/msgbuf.c runtime/overlay/msgbuf.h \
	runtime/overlay/notices.c runtime/overlay/notices.h \
	runtime/overlay/parent.c \
	runtime/overlay/receive.c \
	runtime/overlay/repair.c \
	runtime/overlay/rpc.c runtime/overlay/rpc.h \
	runtime/overlay/shape.c runtime/overlay/shape.h \
	runtime/overlay/state.h \
	runtime/overlay/transport.h \
	runtime/overlay/tree.c runtime/overlay/tree.h \
	runtime/overlay/upward.c
