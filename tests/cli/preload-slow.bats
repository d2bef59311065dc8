# A preload that takes longer than the launcher waits for a first fence.
# tests/run: no sanitizers
# shellcheck disable=SC2016 # the quoted script is for the ranks

load ../support/common

slow_job() {
    ip link set lo mtu 1500
    tc qdisc add dev lo root tbf rate 10mbit burst 128k latency 50ms
    oobrun --launcher fork -H a,b --preload large --timing --json "$TOP/tests/cli/mpi/pmi-shell" \
        'init; sleep "$OOB_RANK"; barrier; finalize'
}

@test "a long preload is not taken for ranks that stall" {
    cd "$BATS_TEST_TMPDIR"
    head -c 10000000 /dev/urandom >large
    export -f slow_job

    run -0 isolated slow_job
    has_reports "$output"
    json_holds "$output" '.phases_s.spawn > 15'
}
