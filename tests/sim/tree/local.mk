check_LTLIBRARIES += libcluster.la
libcluster_la_SOURCES = \
	tests/sim/tree/cluster.c tests/sim/tree/cluster.h \
	tests/sim/tree/launch.c tests/sim/tree/launch.h
CLUSTER_LIBS = libcluster.la libruntime.la libhelp.la $(JANSSON_LIBS) $(SODIUM_LIBS)

check_PROGRAMS += test-sim-tree tree-fanouts
TESTS += test-sim-tree
test_sim_tree_SOURCES = tests/sim/tree/scale.c
test_sim_tree_LDADD = libunit.la $(CLUSTER_LIBS)
tree_fanouts_SOURCES = tests/sim/tree/fanouts.c
tree_fanouts_LDADD = $(CLUSTER_LIBS)

fuzz-control: libcluster.la
