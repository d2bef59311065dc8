libcore_la_SOURCES += oob/link/worker.c oob/link/worker.h \
	oob/link/ud/absence.c oob/link/ud/absence.h \
	oob/link/ud/common.c oob/link/ud/common.h \
	oob/link/ud/device.c oob/link/ud/device.h oob/link/ud/device_state.h \
	oob/link/ud/discover.c oob/link/ud/discover.h \
	oob/link/ud/domain.c oob/link/ud/domain.h \
	oob/link/ud/fabric.c oob/link/ud/fabric.h \
	oob/link/ud/cm.c oob/link/ud/cm.h \
	oob/link/ud/handles.c oob/link/ud/handles.h \
	oob/link/ud/hotplug.c oob/link/ud/hotplug.h \
	oob/link/ud/loans.c oob/link/ud/loans.h \
	oob/link/ud/locals.c oob/link/ud/locals.h \
	oob/link/ud/memory.c oob/link/ud/memory.h \
	oob/link/ud/planner.c oob/link/ud/planner.h \
	oob/link/ud/port.c oob/link/ud/port.h \
	oob/link/ud/receiver.c oob/link/ud/receiver.h \
	oob/link/ud/regions.c oob/link/ud/regions.h \
	oob/link/ud/scan.c oob/link/ud/scan.h \
	oob/link/ud/sender.c oob/link/ud/sender.h \
	oob/link/ud/survey.c \
	oob/link/ud/ud.c oob/link/ud/ud.h
