libruntime_a_SOURCES += \
	runtime/cmd/options.h \
	runtime/cmd/options/argfile.c runtime/cmd/options/argfile.h \
	runtime/cmd/options/environment.c \
	runtime/cmd/options/foreign.c \
	runtime/cmd/options/help.c \
	runtime/cmd/options/hosts.c \
	runtime/cmd/options/information.c \
	runtime/cmd/options/installation.c runtime/cmd/options/installation.h \
	runtime/cmd/options/job.c \
	runtime/cmd/options/mapping.c runtime/cmd/options/mapping.h \
	runtime/cmd/options/mpi.c \
	runtime/cmd/options/mpi4py.c runtime/cmd/options/mpi4py.h \
	runtime/cmd/options/nearest.c runtime/cmd/options/nearest.h \
	runtime/cmd/options/parameter_files.c runtime/cmd/options/parameter_files.h \
	runtime/cmd/options/parser.c \
	runtime/cmd/options/placement.c \
	runtime/cmd/options/preload.c \
	runtime/cmd/options/settings.c runtime/cmd/options/settings.h \
	runtime/cmd/options/settings_table.c \
	runtime/cmd/options/starting.c \
	runtime/cmd/options/stdio.c \
	runtime/cmd/options/table.c runtime/cmd/options/table.h \
	runtime/cmd/options/values.c runtime/cmd/options/values.h

noinst_PROGRAMS += make-manual
make_manual_SOURCES = runtime/cmd/options/manual.c
make_manual_LDADD = $(runtime_libraries)
make_manual_LDFLAGS = -static
