check_PROGRAMS += stream
stream_SOURCES = \
	tests/network/stream/main.c \
	tests/network/stream/receive.c \
	tests/network/stream/send.c \
	tests/network/stream/stream.h
stream_LDADD = liboob.la
stream_LDFLAGS = -static

# For LD_PRELOAD. Without an -rpath, libtool would build no shared object.
check_LTLIBRARIES += stock-limits.la
stock_limits_la_SOURCES = tests/support/stock-limits.c
stock_limits_la_LDFLAGS = -module -avoid-version -rpath /nowhere
