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
	runtime/wireup/pmi1/mapping.c runtime/wireup/pmi1/mapping.h \
	runtime/wireup/pmi1/request.c runtime/wireup/pmi1/request.h \
	runtime/wireup/pmi1/server.c runtime/wireup/pmi1/server.h \
	runtime/wireup/pmi1/socket.c runtime/wireup/pmi1/socket.h \
	runtime/wireup/pmi1/store.c runtime/wireup/pmi1/store.h \
	runtime/wireup/pmix/host.h

libruntime_la_SOURCES += runtime/wireup/pmix/absent.c

EXTRA_DIST += examples/allreduce.c
