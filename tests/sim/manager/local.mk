check_PROGRAMS += test-sim-manager
TESTS += test-sim-manager
test_sim_manager_SOURCES = \
	tests/sim/manager/rig.c tests/sim/manager/rig.h \
	tests/sim/manager/scenes.c \
	tests/sim/manager/worlds.c tests/sim/manager/worlds.h
test_sim_manager_LDADD = libunit.la $(runtime_libraries)
test_sim_manager_LDFLAGS = -static
