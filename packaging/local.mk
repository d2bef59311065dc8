# Hidden visibility means nothing to an archive, so liboob's inner names could clash with those of
# a program that links it statically. The installed archive is one object with only oob_* global.
install-exec-hook:
	set -e; archive='$(DESTDIR)$(libdir)/liboob.a'; \
	if test -f "$$archive"; then \
		object="$${archive%.a}.o"; \
		$(LD) -r -o "$$object" --whole-archive "$$archive"; \
		$(OBJCOPY) --localize-hidden "$$object"; \
		rm "$$archive"; \
		$(AR) crs "$$archive" "$$object"; \
		chmod 644 "$$archive"; \
		rm "$$object"; \
	fi

completiondir = $(datadir)/bash-completion/completions
completed_commands = oob oobrun oob-info oob-ping

# The manual's pages and plots, which the man pages refer to.
manual_files = `cd $(srcdir)/docs && ls *.md *.svg recipes/*.md`

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)' '$(DESTDIR)$(docdir)/recipes'
	for file in $(manual_files); do \
		$(INSTALL_DATA) "$(srcdir)/docs/$$file" "$(DESTDIR)$(docdir)/$$file" || exit; \
	done
	for command in $(completed_commands); do \
		$(INSTALL_DATA) $(srcdir)/packaging/completion.bash \
			"$(DESTDIR)$(completiondir)/$$command" || exit; \
	done

uninstall-local:
	for file in $(manual_files); do rm -f "$(DESTDIR)$(docdir)/$$file"; done
	for command in $(completed_commands); do rm -f "$(DESTDIR)$(completiondir)/$$command"; done

cmakedir = $(libdir)/cmake/oob
cmake_DATA = packaging/oob-config.cmake packaging/oob-config-version.cmake

# A baseline holds one release's calls and types, and nothing of the machine that made it. Both
# targets need a library built with -g.
abi_of_build = abidw --header-file $(srcdir)/oob/oob.h --drop-private-types \
	--drop-undefined-syms --exported-interfaces-only --no-corpus-path --no-comp-dir-path \
	--no-show-locs --short-locs --no-architecture --no-elf-needed --type-id-style hash \
	.libs/liboob.so

abi-check: liboob.la
	$(abi_of_build) >liboob.abi
	$(srcdir)/packaging/check-abi liboob.abi $(srcdir)/packaging/abi/*.abi

abi-update: liboob.la
	$(abi_of_build) >$(srcdir)/packaging/abi/$(VERSION).abi

# Debian packages, built from the tarball in deb/ and left there.
deb: dist
	rm -rf deb && mkdir deb && tar -xf $(distdir).tar.gz -C deb
	cp -R deb/$(distdir)/packaging/debian deb/$(distdir)
	cd deb/$(distdir) && printf '%s\n\n  * %s\n\n -- %s  %s\n' \
		'$(PACKAGE) ($(VERSION)) unstable; urgency=medium' 'Release $(VERSION): see CHANGELOG.md.' \
		"$$(sed -n 's/^Maintainer: //p' debian/control)" "$$(date -R -r CHANGELOG.md)" \
		>debian/changelog
	cd deb/$(distdir) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign

clean-local:
	rm -rf deb

.PHONY: abi-check abi-update deb
CLEANFILES += liboob.abi
EXTRA_DIST += packaging/abi packaging/check-abi packaging/completion.bash packaging/debian

if !HAVE_CUNIT
tests/support/unit.lo: missing-cunit
missing-cunit:
	@echo 'make check needs CUnit: install libcunit1-dev, then run configure again.' >&2; exit 1
endif
