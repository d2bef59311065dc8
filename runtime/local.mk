# What oobrun and oobd share.
noinst_LTLIBRARIES += libruntime.la
libruntime_la_SOURCES =

include runtime/plan/local.mk
include runtime/tree/local.mk
include runtime/job/local.mk
include runtime/wireup/local.mk
include runtime/cmd/local.mk
