libruntime_a_SOURCES += \
	runtime/messages/debugger.h \
	runtime/wireup/debuggee.c runtime/wireup/debuggee.h \
	runtime/wireup/fence.c runtime/wireup/fence.h \
	runtime/wireup/fence_messages.c runtime/wireup/fence_messages.h \
	runtime/wireup/fence_root.c runtime/wireup/fence_root.h \
	runtime/wireup/job_name.c runtime/wireup/job_name.h \
	runtime/wireup/messages.h \
	runtime/wireup/names.c runtime/wireup/names.h \
	runtime/wireup/pmi1/barriers.c runtime/wireup/pmi1/barriers.h \
	runtime/wireup/pmi1/mapping.c runtime/wireup/pmi1/mapping.h \
	runtime/wireup/pmi1/request.c runtime/wireup/pmi1/request.h \
	runtime/wireup/pmi1/server.c runtime/wireup/pmi1/server.h \
	runtime/wireup/pmi1/socket.c runtime/wireup/pmi1/socket.h \
	runtime/wireup/pmi1/spawn_reader.c runtime/wireup/pmi1/spawn_reader.h \
	runtime/wireup/pmi1/store.c runtime/wireup/pmi1/store.h \
	runtime/wireup/pmi_job.c runtime/wireup/pmi_job.h \
	runtime/wireup/pmix/host.c runtime/wireup/pmix/host.h \
	runtime/wireup/pmix/open_mpi.c runtime/wireup/pmix/open_mpi.h \
	runtime/wireup/pmix/pump.c runtime/wireup/pmix/pump.h \
	runtime/wireup/pmix/relay.c runtime/wireup/pmix/relay.h \
	runtime/wireup/pmix/service.h \
	runtime/wireup/rankset.c runtime/wireup/rankset.h \
	runtime/wireup/rendezvous.c runtime/wireup/rendezvous.h \
	runtime/wireup/root.h \
	runtime/wireup/root/children.c \
	runtime/wireup/root/connections.c \
	runtime/wireup/root/directory.c \
	runtime/wireup/root/joint_fence.c \
	runtime/wireup/root/ports.c \
	runtime/wireup/root/queries.c \
	runtime/wireup/root/root.c \
	runtime/wireup/root/state.h \
	runtime/wireup/shared_topology.c runtime/wireup/shared_topology.h \
	runtime/wireup/spawn.c runtime/wireup/spawn.h \
	runtime/wireup/wireup.c runtime/wireup/wireup.h

if HAVE_PMIX
AM_CPPFLAGS += $(PMIX_CFLAGS:-I%=-isystem %)
libruntime_a_SOURCES += \
	runtime/wireup/pmix/collectives.c \
	runtime/wireup/pmix/events.c \
	runtime/wireup/pmix/info.c runtime/wireup/pmix/info.h \
	runtime/wireup/pmix/job_info.c \
	runtime/wireup/pmix/library.c runtime/wireup/pmix/library.h \
	runtime/wireup/pmix/lifecycle.c \
	runtime/wireup/pmix/locality.c \
	runtime/wireup/pmix/log.c \
	runtime/wireup/pmix/modex.c \
	runtime/wireup/pmix/nspaces.c \
	runtime/wireup/pmix/publish.c \
	runtime/wireup/pmix/query.c \
	runtime/wireup/pmix/ranks_library.c runtime/wireup/pmix/ranks_library.h \
	runtime/wireup/pmix/service.c \
	runtime/wireup/pmix/spawn.c \
	runtime/wireup/pmix/state.h \
	runtime/wireup/pmix/upcall.c runtime/wireup/pmix/upcall.h
else
libruntime_a_SOURCES += runtime/wireup/pmix/absent.c
endif
