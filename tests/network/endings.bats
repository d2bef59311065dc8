# Jobs that end badly on hosts with their own processes and a real sshd, where no daemon can clean
# up for another.
# shellcheck disable=SC2016,SC2034,SC2154 # scripts for the ranks; endings.bash; bats sets $stderr

load ../support/hosts
load ../support/endings

LAUNCH=(--fanout 1 -H "node2,node3")
RANK_HOSTS=(node2 node3)
RANK_NAMES=(node2 node3)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    hosts_up 3
    hosts_sshd
}

teardown() {
    hosts_down
}

@test "nothing is left 5 s after kill -9 of oobrun" {
    ends_when_oobrun_is_killed 5
}

@test "after kill -9 of a daemon, its host is named and its ranks are gone" {
    ends_when_a_daemon_is_killed 0 daemon
    ends_when_a_daemon_is_killed 1 shell
}

@test "a daemon that freezes is given up, and its ranks are ended" {
    job_start --peer-timeout 2 ''

    # The end of its ssh wakes it, and it might be adopted before the root has heard of its loss.
    drop node1 'ip saddr 10.77.1.3'
    hit STOP 1 daemon
    job_ends 125
    contains "$stderr" "node3 stopped answering node2"
    wait_until is_clean
}

@test "a host that is cut off is named, and both sides clean up" {
    job_start --peer-timeout 2 ''
    on switch ip link set node3-0 down
    job_ends 125
    contains "$stderr" "node3 stopped answering node2"
    wait_until is_clean
}

@test "when oobrun's host is cut off, every host cleans up" {
    job_start --peer-timeout 2 --keep-going ''
    on switch ip link set node1-0 down
    job_ends 125
    contains "$stderr" "node2 stopped answering node1"
    contains "$stderr" node3
    wait_until is_clean
}
