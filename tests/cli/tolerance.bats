# The status of a job that runs --with-ft ulfm. open-mpi-5.bats shows what its ranks hear.
# shellcheck disable=SC2016 # scripts for the ranks

load mpi/launch

# ends STATUS SCRIPT: the script runs on three hosts, between two barriers.
ends() {
    run "-$1" --separate-stderr launch --with-ft ulfm -H a,b,c pmi-shell \
        "init; barrier; $2; barrier; finalize; echo passed"
}

@test "a killed rank or a lost host is reported, and the survivors' success is the job's" {
    ends 0 '((PMI_RANK < 2)) || kill -KILL $$'
    equal "$output" $'passed\npassed'
    has_reports "${stderr-}" rank-killed

    ends 0 '((PMI_RANK < 2)) || { kill -KILL $PPID; sleep 100; }'
    equal "$output" $'passed\npassed'
    has_reports "${stderr-}" shell-lost
}

@test "a survivor that writes to a dead rank gets an error, and lives" {
    ends 0 'exec 9> >(true); wait $!; echo 2>/dev/null >&9 || echo refused'
    equal "$(sort <<<"$output" | xargs)" "passed passed passed refused refused refused"
}

@test "a status of a rank's own still fails the job, and so does the death of all" {
    ends 4 '((PMI_RANK < 2)) || exit 4'
    equal "$output" $'passed\npassed'
    ends 137 'kill -KILL $$'
}

@test "an abort ends the job" {
    ends 7 '((PMI_RANK < 2)) || echo cmd=abort exitcode=7 >&"$PMI_FD"; sleep 100'
}
