# All of liboob's code with its inner names reachable, for the library below and for the tests.
noinst_LTLIBRARIES += libcore.la
libcore_la_SOURCES = oob/link/cursor.h oob/link/link.h
libcore_la_LIBADD = libhelp.la $(VERBS_LIBS) $(SODIUM_LIBS)

lib_LTLIBRARIES = liboob.la
include_HEADERS = oob/oob.h
liboob_la_SOURCES =
liboob_la_LIBADD = libcore.la
liboob_la_LIBTOOLFLAGS =
# A thread that is looking up a name outlives oob_close(), so dlclose() must not unmap its code.
liboob_la_LDFLAGS = -version-info 1:0:1 -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/oob/oob.map
EXTRA_liboob_la_DEPENDENCIES = oob/oob.map
EXTRA_DIST += oob/oob.map

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = oob/oob.pc

include oob/proto/local.mk
include oob/link/ud/local.mk
include oob/link/udp/local.mk
include oob/pmi/local.mk
include oob/endpoint/local.mk
include oob/tools/local.mk
