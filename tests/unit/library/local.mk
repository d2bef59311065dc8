check_PROGRAMS += test-library
TESTS += test-library
test_library_SOURCES = \
	tests/unit/library/calls.c \
	tests/unit/library/couple.c tests/unit/library/couple.h \
	tests/unit/library/input.c \
	tests/unit/library/reports.c \
	tests/unit/library/buffer_pool.c \
	tests/unit/library/wire.c
test_library_LDADD = libunit.la libcore.la libheap.la
test_library_LDFLAGS = $(HEAP_WRAPS)
