# A sample of the launcher's input, output and endings on UD. node2 is below node1's daemon.
# shellcheck disable=SC2016,SC2034,SC2154 # scripts for the ranks; endings.bash; bats sets $stderr

load ../support/guests
load ../support/endings

LAUNCH=(--link ud --fanout 1 -H "node1,node2" --pmi pmi1)
RANK_HOSTS=(node1 node2)
RANK_NAMES=(node1 node2)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "binary input comes back as output exactly, with 2% loss" {
    head -c 3000001 /dev/urandom >bytes
    impair eth0 loss 2%

    on node1 sh -c '"$@" <bytes >back' - oobrun "${LAUNCH[@]}" --stdin 1 cat
    cmp bytes back
    (($(device_counter node2 rxe0 sent_pkts) > 3000000 / 4096))
}

@test "a rank's failure decides the status, and nothing is left" {
    ends_by_a_failure
}

@test "INT reaches every rank" {
    ends_by_signal INT
}

@test "after kill -9 of a daemon, its host is named and its ranks are gone" {
    ends_when_a_daemon_is_killed 1 daemon
}

@test "a host whose RDMA path is cut is named, and both sides clean up" {
    job_start --peer-timeout 5 ''
    drop node2 'udp dport 4791'
    job_ends 125
    contains "$stderr" "node2 stopped answering node1"
    wait_until is_clean
}
