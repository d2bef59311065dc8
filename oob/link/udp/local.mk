libcore_la_SOURCES += \
	oob/link/ip.c \
	oob/link/ip.h \
	oob/link/udp/adapter.c \
	oob/link/udp/adapter.h \
	oob/link/udp/backlog.c \
	oob/link/udp/candidates.c \
	oob/link/udp/interfaces.c \
	oob/link/udp/interfaces.h \
	oob/link/udp/receive.c \
	oob/link/udp/send.c \
	oob/link/udp/sockets.c \
	oob/link/udp/state.h \
	oob/link/udp/survey.c \
	oob/link/udp/udp.c \
	oob/link/udp/udp.h
