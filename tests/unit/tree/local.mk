check_PROGRAMS += test-tree
TESTS += test-tree
test_tree_SOURCES = \
	tests/unit/tree/channels.c \
	tests/unit/tree/credit.c \
	tests/unit/tree/healing.c \
	tests/unit/tree/messages.c \
	tests/unit/tree/shape.c
test_tree_LDADD = libunit.la $(CLUSTER_LIBS)
