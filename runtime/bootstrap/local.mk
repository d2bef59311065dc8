libruntime_a_SOURCES += \
	runtime/bootstrap/agent.c runtime/bootstrap/agent.h \
	runtime/bootstrap/bootstrap_info.c runtime/bootstrap/bootstrap_info.h \
	runtime/bootstrap/diagnosis.c runtime/bootstrap/diagnosis.h \
	runtime/bootstrap/key_exchange.c runtime/bootstrap/key_exchange.h \
	runtime/bootstrap/launch_config.c runtime/bootstrap/launch_config.h \
	runtime/bootstrap/links.c runtime/bootstrap/links.h \
	runtime/bootstrap/node.c runtime/bootstrap/node.h \
	runtime/bootstrap/node_settings.h \
	runtime/bootstrap/note.c runtime/bootstrap/note.h \
	runtime/bootstrap/shutdown.c runtime/bootstrap/shutdown.h \
	runtime/bootstrap/spawner.c runtime/bootstrap/spawner.h \
	runtime/bootstrap/srun.c runtime/bootstrap/srun.h \
	runtime/bootstrap/srun_steps.c runtime/bootstrap/srun_steps.h \
	runtime/bootstrap/transport.c runtime/bootstrap/transport.h \
	runtime/bootstrap/tunnel.c runtime/bootstrap/tunnel.h
