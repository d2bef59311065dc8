fake_verbs_sources = tests/support/fake-verbs/fake.h tests/support/fake-verbs/objects.h \
	tests/support/fake-verbs/cm.c tests/support/fake-verbs/completions.c \
	tests/support/fake-verbs/devices.c tests/support/fake-verbs/memory.c \
	tests/support/fake-verbs/queues.c tests/support/fake-verbs/traffic.c \
	tests/support/fake-verbs/world.c

check_LTLIBRARIES += libfakeverbs.la
libfakeverbs_la_SOURCES = $(fake_verbs_sources)

# For LD_PRELOAD, on request. Without an -rpath, libtool would build no shared object.
EXTRA_LTLIBRARIES = fake-verbs.la
CLEANFILES += fake-verbs.la
fake_verbs_la_SOURCES =
fake_verbs_la_LIBADD = libfakeverbs.la
fake_verbs_la_LDFLAGS = -module -shared -avoid-version -rpath /nowhere

check_PROGRAMS += tests/unit/ud/test-ud
TESTS += tests/unit/ud/test-ud
tests_unit_ud_test_ud_SOURCES = tests/unit/ud/station.c tests/unit/ud/station.h \
	tests/unit/ud/planner.c tests/unit/ud/discovery.c tests/unit/ud/routes.c \
	tests/unit/ud/sending.c tests/unit/ud/receiving.c tests/unit/ud/recovery.c \
	tests/unit/ud/providers.c tests/unit/ud/rails.c tests/unit/ud/cm.c tests/unit/ud/worker.c \
	tests/unit/ud/parties.c tests/unit/ud/parties.h tests/unit/ud/endpoints.c
tests_unit_ud_test_ud_LDADD = libunit.la libfakeverbs.la libcore.la
tests_unit_ud_test_ud_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=ud_memlock_limit
