libruntime_la_SOURCES += \
	runtime/shell/launch.c runtime/shell/launch.h \
	runtime/shell/linkage.c runtime/shell/linkage.h \
	runtime/shell/preload_store.c runtime/shell/preload_store.h \
	runtime/shell/process.c runtime/shell/process.h \
	runtime/shell/rank_stdio.c runtime/shell/rank_stdio.h \
	runtime/shell/ranks.c runtime/shell/ranks.h
