libruntime_a_SOURCES += \
	runtime/copy/destination.c runtime/copy/destination.h \
	runtime/copy/digests.c runtime/copy/digests.h \
	runtime/copy/manifest.c runtime/copy/manifest.h \
	runtime/copy/sender.c runtime/copy/sender.h \
	runtime/copy/source.c runtime/copy/source.h \
	runtime/copy/store.c runtime/copy/store.h \
	runtime/copy/temporary.c runtime/copy/temporary.h \
	runtime/copy/wire.c runtime/copy/wire.h
