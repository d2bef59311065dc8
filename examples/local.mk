# The examples are built as a user would build them, against the installed library, by
# tests/packaging/install.bats and tests/verbs/tools.bats.
exampledir = $(docdir)/examples
dist_example_DATA = examples/allreduce.c examples/coordinator.c \
	examples/example.h examples/echo-libev.c \
	examples/echo-poll.c examples/gather-file.c examples/rdma-exchange.c \
	examples/train.py

# For tests/cli/embedding.bats and tests/verbs/embedding.bats.
check_PROGRAMS += coordinator
coordinator_SOURCES = examples/coordinator.c
coordinator_LDADD = libcore.la
