# A preload that takes longer than the launcher waits for a first fence.
# tests/run: no sanitizers

load ../support/common

slow_job() {
    tc qdisc add dev lo root tbf rate 1mbit burst 128k latency 2s
    oobrun --launcher fork -H a,b --preload large --timing --json "$TOP/tests/cli/mpi/pmi-shell" true
}

@test "a long preload is not taken for ranks that stall" {
    cd "$BATS_TEST_TMPDIR"
    head -c 1100000 /dev/urandom >large
    export -f slow_job

    run -0 isolated slow_job
    has_reports "$output"
    json_holds "$output" '.phases_s.spawn > 15'
}
