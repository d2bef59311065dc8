noinst_LTLIBRARIES += libhelp.la
libhelp_la_SOURCES = help/help.c help/help.h help/escape.c help/escape.h \
	help/spelling.c help/spelling.h

help_topics = help/help-common.txt help/help-library.txt help/help-device.txt \
	help/help-network.txt help/help-tools.txt help/help-plan.txt help/help-tree.txt \
	help/help-job.txt help/help-instance.txt help/help-each.txt help/help-copy.txt \
	help/help-stdio.txt help/help-wireup.txt

help/help.lo: help/topics.inc
help/topics.inc: help/compile.awk $(help_topics)
	$(AM_V_GEN)$(MKDIR_P) help && (cd $(srcdir) && LC_ALL=C $(AWK) -f help/compile.awk \
		$(help_topics)) >$@.tmp && mv $@.tmp $@

BUILT_SOURCES += help/topics.inc
CLEANFILES += help/topics.inc help/topics.inc.tmp
EXTRA_DIST += help/compile.awk $(help_topics)
