check_LTLIBRARIES += libheap.la libstorm.la
libheap_la_SOURCES = tests/sim/transport/heap.c tests/sim/transport/heap.h
libstorm_la_LIBADD = libheap.la
libstorm_la_SOURCES = \
	tests/sim/transport/fake_link.c tests/sim/transport/fake_link.h \
	tests/sim/transport/ledger.c tests/sim/transport/ledger.h \
	tests/sim/transport/network.c tests/sim/transport/network.h \
	tests/sim/transport/nonces.c tests/sim/transport/nonces.h \
	tests/sim/transport/storm.c tests/sim/transport/storm.h \
	tests/sim/transport/world.c tests/sim/transport/world.h
HEAP_WRAPS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free
NONCE_WRAPS = -Wl,--wrap=seal_packet,--wrap=seal_gathered,--wrap=aes_seal,--wrap=aes_keys_new

# The world comes first, so that its poller and links stand in for the library's.
STORM_LIBS = libstorm.la libcore.la
STORM_FLAGS = $(HEAP_WRAPS) $(NONCE_WRAPS)

check_PROGRAMS += test-sim-storms
TESTS += test-sim-storms
test_sim_storms_SOURCES = tests/sim/transport/storms.c
test_sim_storms_LDADD = libunit.la $(STORM_LIBS)
test_sim_storms_LDFLAGS = $(STORM_FLAGS)

check_PROGRAMS += test-sim-promises
TESTS += test-sim-promises
test_sim_promises_SOURCES = \
	tests/sim/transport/bottleneck.c \
	tests/sim/transport/ciphers.c \
	tests/sim/transport/intruders.c \
	tests/sim/transport/isolation.c \
	tests/sim/transport/limits.c \
	tests/sim/transport/liveness.c \
	tests/sim/transport/openings.c \
	tests/sim/transport/pair.h \
	tests/sim/transport/releases.c \
	tests/sim/transport/service.c \
	tests/sim/transport/urgent.c
test_sim_promises_CPPFLAGS = $(AM_CPPFLAGS) -DRELEASES_FOLDER='"$(abs_top_srcdir)/tests/releases"'
EXTRA_DIST += tests/releases
test_sim_promises_LDADD = libunit.la $(STORM_LIBS)
test_sim_promises_LDFLAGS = $(STORM_FLAGS)

check_PROGRAMS += test-sim-incast
TESTS += test-sim-incast
test_sim_incast_SOURCES = tests/sim/transport/incast.c
test_sim_incast_LDADD = libunit.la $(STORM_LIBS)
test_sim_incast_LDFLAGS = $(STORM_FLAGS)

fuzz-protocol: libstorm.la
fuzz-protocol: FUZZ_FLAGS = $(STORM_FLAGS)
