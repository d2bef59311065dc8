libruntime_a_SOURCES += \
	runtime/ipc/frame.c runtime/ipc/frame.h \
	runtime/ipc/ipc.c runtime/ipc/ipc.h \
	runtime/ipc/listener.c runtime/ipc/listener.h \
	runtime/ipc/socket.c runtime/ipc/socket.h
