# What the launcher's programs share. A plain archive spares each of its files a run of libtool.
noinst_LIBRARIES = libruntime.a
libruntime_a_SOURCES =

include runtime/util/local.mk
include runtime/hosts/local.mk
include runtime/plan/local.mk
include runtime/overlay/local.mk
include runtime/ipc/local.mk
include runtime/messages/local.mk
include runtime/copy/local.mk
include runtime/bootstrap/local.mk
include runtime/manager/local.mk
include runtime/shell/local.mk
include runtime/daemon/local.mk
include runtime/client/local.mk
include runtime/wireup/local.mk
include runtime/cmd/local.mk
