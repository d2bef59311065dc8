# Apart from libcore.la, so that oob-ping can link it.
noinst_LTLIBRARIES += libpmiclient.la
libpmiclient_la_SOURCES = oob/pmi/client.c oob/pmi/client.h
libcore_la_LIBADD += libpmiclient.la
