check_PROGRAMS += test-tools
TESTS += test-tools
test_tools_SOURCES = tests/unit/tools/damage.c tests/unit/tools/latency.c \
	tests/unit/tools/payload.c tests/unit/tools/survey.c tests/unit/tools/target.c
test_tools_LDADD = $(tools_libraries) libunit.la -lm
test_tools_LDFLAGS = -static
