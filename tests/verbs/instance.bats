# An instance, its queue and a restart, on UD. node2 is below node1's daemon.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load ../support/guests
load ../support/instance

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "jobs share an instance's daemons, wait their turn, and can be looked at" {
    instance_start --link ud --fanout 1 -H node1,node2
    hold first --pmi pmi1 -n 2
    wait_until test -e first-0 -a -e first-1
    hold second --pmi pmi1 -H node2
    wait_until jobs_are 'running queued'

    run -0 inside oob ps --json "$(<first.pid)"
    json_holds "$output" '.ranks | map(.host) == ["node1", "node2"] and all(.pid > 0)'
    touch end-first end-second
    run -0 finish first
    run -0 finish second
    equal "$(<second-0)" "$(<first-1)"

    signal instance TERM
    run -143 finish instance
}

# bats test_tags=hardware,quick
@test "a job that fails is started again" {
    run -0 --separate-stderr on node1 oobrun --link ud --fanout 1 -H "$NODE1,$NODE2" --pmi pmi1 \
        --max-restarts 1 sh -c '[ $OOB_RESTART_COUNT = 1 ] && exec hostname; exit $OOB_RANK'
    equal "$(sort <<<"$output" | xargs)" "$(on_all hostname | sort | xargs)"
    has_reports "$stderr" rank-exited job-restarting
}
