libruntime_la_SOURCES += \
	runtime/bootstrap/carrier.c runtime/bootstrap/carrier.h \
	runtime/bootstrap/diagnosis.c runtime/bootstrap/diagnosis.h \
	runtime/bootstrap/launcher.c runtime/bootstrap/launcher.h \
	runtime/bootstrap/links.c runtime/bootstrap/links.h \
	runtime/bootstrap/node.c runtime/bootstrap/node.h \
	runtime/bootstrap/progress.c runtime/bootstrap/progress.h \
	runtime/bootstrap/recipe.c runtime/bootstrap/recipe.h \
	runtime/bootstrap/starter.c runtime/bootstrap/starter.h \
	runtime/bootstrap/suspension.c runtime/bootstrap/suspension.h \
	runtime/bootstrap/ticket.c runtime/bootstrap/ticket.h
