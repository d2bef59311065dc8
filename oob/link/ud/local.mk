libcore_la_SOURCES += oob/link/worker.c oob/link/worker.h oob/link/ud/ud.h
