check_LTLIBRARIES += libcluster.la
libcluster_la_SOURCES = \
	tests/sim/tree/cluster.c tests/sim/tree/cluster.h \
	tests/sim/tree/events.c tests/sim/tree/events.h \
	tests/sim/tree/launch.c tests/sim/tree/launch.h \
	tests/sim/tree/network.c tests/sim/tree/network.h
CLUSTER_LIBS = libcluster.la libruntime.a libhelp.la $(JANSSON_LIBS) $(SODIUM_LIBS)

check_PROGRAMS += test-sim-tree tree-fanouts
TESTS += test-sim-tree
test_sim_tree_SOURCES = \
	tests/sim/tree/scale.c \
	tests/sim/tree/storms.c \
	tests/sim/tree/traffic.c tests/sim/tree/traffic.h
test_sim_tree_LDADD = libunit.la $(CLUSTER_LIBS)
tree_fanouts_SOURCES = tests/sim/tree/fanouts.c
tree_fanouts_LDADD = $(CLUSTER_LIBS)

fuzz-control: libcluster.la
