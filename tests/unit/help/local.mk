check_PROGRAMS += test-help
TESTS += test-help
test_help_SOURCES = tests/unit/help/escape.c tests/unit/help/report.c
test_help_LDADD = libhelp.la libunit.la
