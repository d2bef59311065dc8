# The help topics, and the code that uses them.
# tests/run: no sanitizers

load ../support/common

@test "every topic is used, and every use has exactly its topic's arguments" {
    "$BATS_TEST_DIRNAME/check-topics" "$TOP"
}

@test "that check sees each kind of mistake" {
    cd "$BATS_TEST_TMPDIR"
    mkdir help
    printf '[%s]\n{what} on {host}\nMend it.\n' is-fine is-idle is-short is-long is-long \
        >help/help-all.txt
    printf '[is-bare]\nno remedy\n' >>help/help-all.txt
    cat >help/uses.c <<'C'
help_show("is-fine", HELP_ARGS("what", join(a, "b"))); /* "is-idle" */
help_show("is-short", NULL);
fail(job, "is-long", HELP_ARGS("what", a, "more", b));
help_show("is-unknown", NULL), help_show("is-bare", NULL);
C

    run -1 "$BATS_TEST_DIRNAME/check-topics" .
    equal "$(cut -d : -f 1 <<<"$output" | sort | xargs)" \
        "is-bare is-idle is-long is-long is-short is-unknown"
}

@test "every topic file is compiled in" {
    equal "$(oob-info --topics | sort)" \
        "$(sed -n 's/^\[\([a-z0-9-]*\)\]$/\1/p' "$TOP"/help/help-*.txt | sort)"
}

@test "a topic defined twice stops the build" {
    printf '[twice]\na\n[twice]\nb\n' >"$BATS_TEST_TMPDIR/help.txt"
    run -1 awk -f "$TOP/help/compile.awk" "$BATS_TEST_TMPDIR/help.txt"
    contains "$output" "help.txt:3: the topic twice is already defined"
}

@test "the topics that the manual names exist" {
    local topic topics

    # shellcheck disable=SC2016 # the backquotes are Markdown
    topics=$(sed -n 's/^| `\([a-z0-9-]*\)` |.*/\1/p' "$TOP/docs/troubleshooting.md")
    [[ $topics ]]
    for topic in $topics; do
        oob-info --explain "$topic" >/dev/null
    done
}
