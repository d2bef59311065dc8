check_PROGRAMS += test-job
TESTS += test-job
test_job_SOURCES = \
	tests/unit/job/merge.c \
	tests/unit/job/failure_summary.c \
	tests/unit/plan/fixture.c tests/unit/plan/fixture.h
test_job_LDADD = libunit.la $(runtime_libraries)
test_job_LDFLAGS = -static
