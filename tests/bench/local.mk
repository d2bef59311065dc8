check_PROGRAMS += crowd
crowd_SOURCES = tests/bench/crowd.c
crowd_LDADD = libcore.la

check_PROGRAMS += incast
incast_SOURCES = tests/bench/incast.c
incast_LDADD = libcore.la

if HAVE_PMIX
check_PROGRAMS += pmix-cost
pmix_cost_SOURCES = tests/bench/pmix-cost.c
pmix_cost_LDADD = $(oobd_LDADD)
endif
