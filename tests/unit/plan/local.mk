check_PROGRAMS += test-plan
TESTS += test-plan
test_plan_SOURCES = \
	tests/unit/plan/binding.c \
	tests/unit/plan/codec.c \
	tests/unit/plan/environment.c \
	tests/unit/plan/fixture.c tests/unit/plan/fixture.h \
	tests/unit/plan/fold.c \
	tests/unit/plan/gpus.c \
	tests/unit/plan/hostnames.c \
	tests/unit/plan/hosts.c \
	tests/unit/plan/mapping.c \
	tests/unit/plan/options.c \
	tests/unit/plan/placement.c \
	tests/unit/plan/settings.c \
	tests/unit/plan/slurm.c
test_plan_LDADD = libunit.la libruntime.a liboob.la libhelp.la $(JANSSON_LIBS)
