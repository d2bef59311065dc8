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

# tests/bench/run builds these itself, so that the project's build needs none of the peers.
EXTRA_DIST += \
	tests/bench/cost.c \
	tests/bench/cubic.py \
	tests/bench/exchange.c \
	tests/bench/peer.c \
	tests/bench/pinning.c \
	tests/bench/plots.py \
	tests/bench/programs.py \
	tests/bench/report.py \
	tests/bench/rows.py \
	tests/bench/run \
	tests/bench/suite_copy.py \
	tests/bench/suite_instance.py \
	tests/bench/suite_launch.py \
	tests/bench/suite_scale.py \
	tests/bench/suite_share.py \
	tests/bench/suite_ud.py \
	tests/bench/suite_udp.py \
	tests/bench/talker.c \
	tests/bench/transports.py \
	tests/bench/ud-cost
