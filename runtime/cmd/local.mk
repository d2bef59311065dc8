libruntime_la_SOURCES += \
	runtime/cmd/options.c runtime/cmd/options.h \
	runtime/cmd/options_table.c runtime/cmd/options_table.h \
	runtime/cmd/options_values.c runtime/cmd/options_values.h
