include runtime/cmd/options/local.mk

libruntime_a_SOURCES += \
	runtime/cmd/command.c runtime/cmd/command.h \
	runtime/cmd/copy.c \
	runtime/cmd/each.c \
	runtime/cmd/inspect.c runtime/cmd/inspect.h \
	runtime/cmd/instance.c runtime/cmd/instance.h \
	runtime/cmd/jobs.c \
	runtime/cmd/preloaded.c runtime/cmd/preloaded.h \
	runtime/cmd/ps.c \
	runtime/cmd/stacks.c \
	runtime/cmd/start.c \
	runtime/cmd/subcommands.h \
	runtime/cmd/surveyor.c runtime/cmd/surveyor.h

bin_PROGRAMS += oobrun oobd
runtime_libraries = libruntime.a liboob.la libhelp.la $(EV_LIBS) $(JANSSON_LIBS) $(SODIUM_LIBS)

# With verbs.c, nothing is left that needs rdma-core at the start.
launcher_flags = -static -Wl,--as-needed

oobrun_SOURCES = runtime/cmd/oobrun.c runtime/cmd/verbs.c
oobrun_LDADD = $(runtime_libraries)
# Debuggers find their symbols in a stripped oobrun too.
oobrun_LDFLAGS = $(launcher_flags) '-Wl,--export-dynamic-symbol=MPIR_*'

# The top of the build has a folder called oob, so this one is built apart, with oobd beside it.
bin_PROGRAMS += bin/oob
bin_oob_SOURCES = runtime/cmd/oob.c runtime/cmd/verbs.c
bin_oob_LDADD = $(runtime_libraries)
bin_oob_LDFLAGS = $(launcher_flags)

noinst_DATA = bin/oobd
bin/oobd: | oobd$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) bin && ln -sf ../oobd $@
CLEANFILES += bin/oobd

oobd_SOURCES = runtime/cmd/oobd.c runtime/cmd/verbs.c
oobd_LDADD = $(runtime_libraries)
# Binding every symbol before the fork spares the shell the page faults of doing it later.
oobd_LDFLAGS = $(launcher_flags) -Wl,-z,now
