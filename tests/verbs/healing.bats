# The tree heals on UD. node3's daemon is below node2's, which is below oobrun on node1.
# tests/verbs/run: three guests
# shellcheck disable=SC2016,SC2034,SC2154 # scripts for the ranks; endings.bash; bats sets $stderr

load ../support/guests
load ../support/endings

LAUNCH=(--link ud --fanout 1 -H "node2,node3" --pmi pmi1)
RANK_HOSTS=(node2 node3)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "the host below a killed daemon is adopted, and its input and output lose no byte" {
    head -c 6000001 /dev/urandom >bytes
    START_INPUT=bytes job_start --keep-going --stdin 1 '((rank == 1)) && {
        dd bs=64K count=16 iflag=fullblock status=none; touch half
        until [[ -e go ]]; do sleep 0.2; done; cat; exit; }'
    wait_until test -e half
    hit KILL 0 daemon
    touch go

    wait_until test -s job.status
    equal "$(<job.status)" 125
    cmp bytes job.out
    contains "$(<job.err)" "lost the daemon on node2"
    not grep node3 job.err
    (($(device_counter node3 rxe0 sent_pkts) > 6000000 / 4096))
    wait_until is_clean
}
