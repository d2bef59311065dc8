libruntime_la_SOURCES += \
	runtime/manager/settling.c runtime/manager/settling.h \
	runtime/manager/verdict.c runtime/manager/verdict.h
