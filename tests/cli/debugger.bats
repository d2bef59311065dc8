# The MPIR process table and breakpoint, as gdb sees them.
# tests/run: no sanitizers
# shellcheck disable=SC2016 # scripts for gdb and the ranks

load ../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cat >table.gdb <<'END'
set $rank = 0
while $rank < MPIR_proctable_size
    set $entry = MPIR_proctable[$rank]
    printf "entry %d %s %s %d\n", $rank, $entry.host_name, $entry.executable_name, $entry.pid
    eval "shell echo seen %d $(cut -d' ' -f2,3 /proc/%d/stat)", $rank, $entry.pid
    set $rank++
end
END
    PROGRAM=$(realpath "$(command -v bash)")
}

# of WORD: the lines of the output that start with the word, without it, in order.
of() {
    sed -n "s/^$1 //p" <<<"$output" | sort
}

@test "under a debugger, the ranks are listed and held until it continues" {
    run -0 isolated timeout "$PATIENCE_SECONDS" gdb -nx -batch -ex 'break MPIR_Breakpoint' \
        -ex starti -ex 'set var MPIR_being_debugged = 1' -ex continue -x table.gdb \
        -ex 'shell touch released' -ex continue \
        --args oobrun --launcher fork -H a:2,b \
        bash -c 'test -e released && echo "rank $OOB_RANK $OOB_HOST $0 $$"' "$PROGRAM" </dev/null

    equal "$(of seen | xargs)" "0 (bash) T 1 (bash) T 2 (bash) T"
    equal "$(of rank)" "$(of entry)"
    contains "$output" "exited normally"
}

@test "a debugger that attaches later finds the table, and the job goes on" {
    cat >attach <<'END'
oobrun --launcher fork -H a,b bash -c 'echo "rank $OOB_RANK $OOB_HOST $0 $$"
    until test -e detached; do sleep 0.2; done' "$1" </dev/null &
until sleep 1.5 && gdb -nx -batch -p $! -x table.gdb | grep ^entry; do :; done
touch detached
wait $!
END
    run -0 isolated timeout "$PATIENCE_SECONDS" bash attach "$PROGRAM"
    equal "$(of entry | wc -l)" 2
    equal "$(of rank)" "$(of entry)"
}
