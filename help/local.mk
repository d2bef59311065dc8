noinst_LTLIBRARIES += libhelp.la
libhelp_la_SOURCES = help/help.h
