libcore_la_SOURCES += \
	oob/endpoint/address.c oob/endpoint/address.h \
	oob/endpoint/cipher_trial.c oob/endpoint/cipher_trial.h \
	oob/endpoint/config.c oob/endpoint/config.h \
	oob/endpoint/connect.c \
	oob/endpoint/deadlines.c oob/endpoint/deadlines.h \
	oob/endpoint/delivery.c oob/endpoint/delivery.h \
	oob/endpoint/describe.c oob/endpoint/describe.h \
	oob/endpoint/ending.c oob/endpoint/ending.h \
	oob/endpoint/endpoint.c oob/endpoint/endpoint.h \
	oob/endpoint/error.c oob/endpoint/error.h \
	oob/endpoint/events.c oob/endpoint/events.h \
	oob/endpoint/hello.c oob/endpoint/hello.h \
	oob/endpoint/idle.c oob/endpoint/idle.h \
	oob/endpoint/input.c oob/endpoint/input.h \
	oob/endpoint/inspect.c \
	oob/endpoint/job.c \
	oob/endpoint/link_host.c oob/endpoint/link_host.h \
	oob/endpoint/links.c oob/endpoint/links.h \
	oob/endpoint/loans.c oob/endpoint/loans.h \
	oob/endpoint/lock.c oob/endpoint/lock.h \
	oob/endpoint/output.c oob/endpoint/output.h \
	oob/endpoint/path_probe.c oob/endpoint/path_probe.h \
	oob/endpoint/paths.c oob/endpoint/paths.h \
	oob/endpoint/peer.h \
	oob/endpoint/peers.c oob/endpoint/peers.h \
	oob/endpoint/poller.c oob/endpoint/poller.h \
	oob/endpoint/progress.c oob/endpoint/progress.h \
	oob/endpoint/progress_thread.c oob/endpoint/progress_thread.h \
	oob/endpoint/quantity.c oob/endpoint/quantity.h \
	oob/endpoint/ranking.c oob/endpoint/ranking.h \
	oob/endpoint/replies.c oob/endpoint/replies.h \
	oob/endpoint/routes.c oob/endpoint/routes.h \
	oob/endpoint/scheduler.c oob/endpoint/scheduler.h \
	oob/endpoint/send.c \
	oob/endpoint/shutdown.c \
	oob/endpoint/standby.c oob/endpoint/standby.h \
	oob/endpoint/state.h \
	oob/endpoint/table.c oob/endpoint/table.h \
	oob/endpoint/wakeup.h
