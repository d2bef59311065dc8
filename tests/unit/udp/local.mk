check_PROGRAMS += test-udp
TESTS += test-udp
test_udp_SOURCES = \
	tests/unit/udp/addresses.c \
	tests/unit/udp/choice.c \
	tests/unit/udp/fixture.c \
	tests/unit/udp/fixture.h \
	tests/unit/udp/opening.c \
	tests/unit/udp/traffic.c
test_udp_LDADD = libunit.la libcore.la
test_udp_LDFLAGS = -Wl,--wrap=getifaddrs,--wrap=freeifaddrs,--wrap=ioctl,--wrap=socket \
	-Wl,--wrap=sendmsg,--wrap=sendmmsg,--wrap=time
