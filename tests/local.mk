# Every test program prints TAP.
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh

check_LTLIBRARIES += libunit.la
libunit_la_SOURCES = tests/support/unit.c tests/support/unit.h tests/support/random.h
libunit_la_LIBADD = $(CUNIT_LIBS)

include tests/unit/help/local.mk
include tests/unit/library/local.mk
include tests/unit/embedding/local.mk
include tests/unit/ud/local.mk
include tests/unit/udp/local.mk
include tests/unit/tools/local.mk
include tests/unit/plan/local.mk
include tests/unit/tree/local.mk
include tests/unit/bootstrap/local.mk
include tests/unit/job/local.mk
include tests/unit/wireup/local.mk
include tests/sim/local.mk
include tests/sim/tree/local.mk
include tests/sim/manager/local.mk
include tests/fuzz/local.mk
include tests/network/local.mk
include tests/verbs/local.mk
include tests/bench/local.mk

EXTRA_DIST += .ci/run .clang-format .clang-tidy .shellcheckrc examples/quickstart \
	tests/bench tests/check-layers tests/cli tests/hardware tests/install-mpis \
	tests/install-packages tests/lint tests/network tests/packages.txt tests/packaging \
	tests/releases tests/run tests/support tests/verbs

# Running the tests leaves these among their sources.
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +
