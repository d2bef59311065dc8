check_PROGRAMS += test-bootstrap
TESTS += test-bootstrap
test_bootstrap_SOURCES = \
	tests/unit/bootstrap/diagnosis.c \
	tests/unit/bootstrap/info.c \
	tests/unit/bootstrap/tunnel.c
test_bootstrap_LDADD = libunit.la $(runtime_libraries)
