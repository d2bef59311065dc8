libruntime_la_SOURCES += runtime/wireup/wireup.h
EXTRA_DIST += examples/allreduce.c
