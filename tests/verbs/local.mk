check_PROGRAMS += courier
courier_SOURCES = tests/verbs/courier/courier.c tests/verbs/courier/courier.h \
	tests/verbs/courier/errands.c
courier_LDADD = liboob.la $(SODIUM_LIBS)
courier_LDFLAGS = -static

# Also for the benchmarks.
check_PROGRAMS += isolation
isolation_SOURCES = tests/bench/isolation.c
isolation_LDADD = libcore.la

# For LD_PRELOAD. Without an -rpath, libtool would build no shared object.
check_LTLIBRARIES += spoil.la
spoil_la_SOURCES = tests/verbs/spoil.c
spoil_la_LIBADD = $(VERBS_LIBS)
spoil_la_LDFLAGS = -module -avoid-version -rpath /nowhere
