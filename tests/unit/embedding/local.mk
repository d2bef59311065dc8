# The public calls with default options, and so with threads. tests/verbs/embedding.bats runs these
# on UD, and the tier `threads` under ThreadSanitizer.
check_PROGRAMS += test-embedding
TESTS += test-embedding
test_embedding_SOURCES = \
	tests/unit/embedding/fork.c \
	tests/unit/embedding/peers.c \
	tests/unit/embedding/sides.c tests/unit/embedding/sides.h \
	tests/unit/embedding/threads.c
test_embedding_LDADD = libunit.la libcore.la

# A rank for tests/cli/embedding.bats.
check_PROGRAMS += ring
ring_SOURCES = tests/unit/embedding/ring.c
ring_LDADD = libcore.la
