include runtime/cmd/options/local.mk

bin_PROGRAMS += oobrun oobd
runtime_libraries = libruntime.la liboob.la libhelp.la $(EV_LIBS) $(JANSSON_LIBS) $(SODIUM_LIBS)

oobrun_SOURCES = runtime/cmd/oobrun.c
oobrun_LDADD = $(runtime_libraries)
oobrun_LDFLAGS = -static

oobd_SOURCES = runtime/cmd/oobd.c
oobd_LDADD = $(runtime_libraries)
# Binding every symbol before the fork spares the worker the page faults of doing it later.
oobd_LDFLAGS = -static -Wl,-z,now
