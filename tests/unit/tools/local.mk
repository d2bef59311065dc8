check_PROGRAMS += test-tools
TESTS += test-tools
test_tools_SOURCES = tests/unit/tools/damage.c tests/unit/tools/latency.c \
	tests/unit/tools/payload.c tests/unit/tools/survey.c tests/unit/tools/target.c
test_tools_LDADD = $(tools_libraries) libunit.la -lm
test_tools_LDFLAGS = -static

# For tests/cli/ping.bats.
check_PROGRAMS += oob-ping-spoiled
oob_ping_spoiled_SOURCES = $(oob_ping_SOURCES) tests/unit/tools/spoiled.c
oob_ping_spoiled_LDADD = $(oob_ping_LDADD)
oob_ping_spoiled_LDFLAGS = -static -Wl,--wrap=oob_event_data
