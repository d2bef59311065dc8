libruntime_la_SOURCES += \
	runtime/wireup/calls.c runtime/wireup/calls.h \
	runtime/wireup/fence.c runtime/wireup/fence.h \
	runtime/wireup/fence_messages.c runtime/wireup/fence_messages.h \
	runtime/wireup/fence_root.c runtime/wireup/fence_root.h \
	runtime/wireup/names.c runtime/wireup/names.h \
	runtime/wireup/rankset.c runtime/wireup/rankset.h \
	runtime/wireup/root.c \
	runtime/wireup/service.c runtime/wireup/service.h \
	runtime/wireup/wireup.c runtime/wireup/wireup.h \
	runtime/wireup/pmi1/barriers.c runtime/wireup/pmi1/barriers.h \
	runtime/wireup/pmi1/mapping.c runtime/wireup/pmi1/mapping.h \
	runtime/wireup/pmi1/request.c runtime/wireup/pmi1/request.h \
	runtime/wireup/pmi1/server.c runtime/wireup/pmi1/server.h \
	runtime/wireup/pmi1/socket.c runtime/wireup/pmi1/socket.h \
	runtime/wireup/pmi1/store.c runtime/wireup/pmi1/store.h \
	runtime/wireup/pmix/host.h

if HAVE_PMIX
AM_CPPFLAGS += $(PMIX_CFLAGS:-I%=-isystem %)
libruntime_la_SOURCES += \
	runtime/wireup/pmix/collectives.c \
	runtime/wireup/pmix/facts.c runtime/wireup/pmix/facts.h \
	runtime/wireup/pmix/host.c \
	runtime/wireup/pmix/library.c runtime/wireup/pmix/library.h \
	runtime/wireup/pmix/lifecycle.c \
	runtime/wireup/pmix/log.c \
	runtime/wireup/pmix/modex.c \
	runtime/wireup/pmix/open_mpi.c runtime/wireup/pmix/open_mpi.h \
	runtime/wireup/pmix/publish.c \
	runtime/wireup/pmix/relay.c runtime/wireup/pmix/relay.h \
	runtime/wireup/pmix/upcall.c runtime/wireup/pmix/upcall.h
else
libruntime_la_SOURCES += runtime/wireup/pmix/absent.c
endif
