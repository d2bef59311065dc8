check_LTLIBRARIES += libworld.la
libworld_la_SOURCES = tests/unit/wireup/world.c tests/unit/wireup/world.h

check_PROGRAMS += test-wireup
TESTS += test-wireup
test_wireup_SOURCES = \
	tests/unit/wireup/fence.c \
	tests/unit/wireup/mapping.c \
	tests/unit/wireup/rankset.c \
	tests/unit/wireup/request.c \
	tests/unit/wireup/server.c \
	tests/unit/wireup/store.c
test_wireup_LDADD = libunit.la libworld.la $(CLUSTER_LIBS) $(EV_LIBS)

fuzz-pmi: libworld.la libcluster.la
