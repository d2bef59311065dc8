# One non-recursive build. Each folder adds to these lists in its local.mk.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_srcdir)/oob -include config.h -D_GNU_SOURCE \
	-DHASH_NONFATAL_OOM=1 $(VERBS_CFLAGS) $(SODIUM_CFLAGS) $(HWLOC_CFLAGS) $(JANSSON_CFLAGS) \
	$(LIBDW_CFLAGS) $(CUNIT_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR) \
	-fvisibility=hidden -pthread

# Without this, libtool compiles each file twice, though liboob.a and liboob.so share their objects.
AM_LIBTOOLFLAGS = --tag=disable-static

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh
dist_doc_DATA = CHANGELOG.md

include help/local.mk
include oob/local.mk
include runtime/local.mk
include examples/local.mk
include docs/local.mk
include docs/man/local.mk
include packaging/local.mk
include tests/local.mk
