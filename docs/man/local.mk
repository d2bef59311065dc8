call_pages = docs/man/oob_config_new.3 docs/man/oob_connect.3 docs/man/oob_counter.3 \
	docs/man/oob_error_text.3 docs/man/oob_next_event.3 docs/man/oob_open.3 \
	docs/man/oob_open_job.3 docs/man/oob_set_peer_context.3 \
	docs/man/oob_process.3 docs/man/oob_register.3 docs/man/oob_send.3 docs/man/oob_version.3
dist_man_MANS = docs/man/oob.1 docs/man/oob-info.1 docs/man/oob-ping.1 docs/man/oob-stacks.1 docs/man/oobd.1 \
	docs/man/oob-copy.1 docs/man/oob.7 $(call_pages)

# The options in these pages come from the parser's own table.
nodist_man_MANS = docs/man/oobrun.1 docs/man/oob-each.1
docs/man/oobrun.1: docs/man/oobrun.1.in make-manual$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) docs/man && ./make-manual <$(srcdir)/$@.in >$@.tmp && mv $@.tmp $@
docs/man/oob-each.1: docs/man/oob-each.1.in make-manual$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) docs/man && ./make-manual <$(srcdir)/$@.in >$@.tmp && mv $@.tmp $@
CLEANFILES += $(nodist_man_MANS) $(nodist_man_MANS:=.tmp)
EXTRA_DIST += docs/man/oobrun.1.in docs/man/oob-each.1.in

# Related calls share a page. This prints "PAGE CALL" for each further call in a NAME section.
shared_pages = cd $(srcdir) && $(AWK) -F '[, ]+' \
	'FNR == 3 { for (i = 2; $$i ~ /^oob_/; i++) print $$1, $$i }' $(call_pages)

install-data-hook:
	$(shared_pages) | while read -r page call; do \
		ln -sf "$$page.3" "$(DESTDIR)$(man3dir)/$$call.3" || exit; \
	done

uninstall-hook:
	$(shared_pages) | while read -r page call; do rm -f "$(DESTDIR)$(man3dir)/$$call.3"; done
