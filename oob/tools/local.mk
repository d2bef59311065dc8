# All but the main programs, so that the unit tests can link it.
noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = \
	oob/tools/command.c oob/tools/command.h \
	oob/tools/document.c oob/tools/document.h \
	oob/tools/payload.c oob/tools/payload.h \
	oob/tools/info/host.c oob/tools/info/host.h \
	oob/tools/info/print.c oob/tools/info/print.h \
	oob/tools/info/selftest.c oob/tools/info/selftest.h \
	oob/tools/ping/client.c \
	oob/tools/ping/diagnosis.c oob/tools/ping/diagnosis.h \
	oob/tools/ping/fabric.c \
	oob/tools/ping/inquiry.c oob/tools/ping/inquiry.h \
	oob/tools/ping/key.c oob/tools/ping/key.h \
	oob/tools/ping/knock.c oob/tools/ping/knock.h \
	oob/tools/ping/latency.c oob/tools/ping/latency.h \
	oob/tools/ping/matrix.c oob/tools/ping/matrix.h \
	oob/tools/ping/modes.h \
	oob/tools/ping/options.c oob/tools/ping/options.h \
	oob/tools/ping/probe.c oob/tools/ping/probe.h \
	oob/tools/ping/protocol.h \
	oob/tools/ping/responder.c oob/tools/ping/responder.h \
	oob/tools/ping/server.c \
	oob/tools/ping/session.c oob/tools/ping/session.h \
	oob/tools/ping/summary.c oob/tools/ping/summary.h \
	oob/tools/ping/survey.c oob/tools/ping/survey.h \
	oob/tools/ping/sweep.c oob/tools/ping/sweep.h
tools_libraries = libtools.la liboob.la libpmiclient.la libhelp.la $(JANSSON_LIBS)

bin_PROGRAMS += oob-ping oob-info

oob_ping_SOURCES = oob/tools/ping/main.c
oob_ping_LDADD = $(tools_libraries) -lm
oob_ping_LDFLAGS = -static

oob_info_SOURCES = oob/tools/info/main.c
oob_info_LDADD = $(tools_libraries) $(HWLOC_LIBS)
oob_info_LDFLAGS = -static
