check_PROGRAMS += stream
stream_SOURCES = \
	tests/network/stream/main.c \
	tests/network/stream/receive.c \
	tests/network/stream/send.c \
	tests/network/stream/stream.h
stream_LDADD = liboob.la
stream_LDFLAGS = -static
