# Each NAME.c here is a libFuzzer target, which tests/fuzz/run builds as fuzz-NAME. To link one
# with more, add a line "fuzz-NAME: libmore.la".
FUZZERS = $(patsubst $(srcdir)/tests/fuzz/%.c,fuzz-%,$(wildcard $(srcdir)/tests/fuzz/*.c))

fuzz-%: $(srcdir)/tests/fuzz/%.c libruntime.a libcore.la
	$(AM_V_CCLD)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(COMPILE) -fsanitize=fuzzer \
		$(FUZZ_FLAGS) -o $@ $(filter-out libruntime.a libcore.la,$^) \
		libruntime.a libcore.la $(EV_LIBS) $(JANSSON_LIBS) $(HWLOC_LIBS)

.PHONY: fuzzers
fuzzers: $(BUILT_SOURCES)
	@$(MAKE) $(AM_MAKEFLAGS) $(FUZZERS)

EXTRA_DIST += tests/fuzz
