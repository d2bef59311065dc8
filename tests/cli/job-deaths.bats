# However a job ends, none of its processes or temporary files stays.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated

# Starts a job in which the ssh to host d hangs, and waits until the other ranks run.
start_halfway() {
    cat >rsh <<EOF
#!/bin/bash
[[ \$1 != d ]] || { touch "$PWD/hanging"; exec -a straggler sleep 600; }
exec virtual-ssh "\$@"
EOF
    chmod +x rsh
    rm -f rank-* hanging
    start job node1 oobrun "${LAUNCH[@]}" --rsh "$PWD/rsh" --grace 0.2 clinger
    wait_until test -e rank-0 -a -e rank-1 -a -e rank-2 -a -e hanging
}

@test "nothing is left after a job that succeeds" {
    ends_by_itself
}

@test "nothing is left after a rank fails" {
    ends_by_a_failure
}

@test "a rank shares its session with neither its shell nor its daemon" {
    session_of() { on "${RANK_HOSTS[0]}" ps -o sid= -p "$(process_of 0 "$1")"; }

    job_start ''
    [[ $(session_of shell) != "$(session_of rank)" && $(session_of daemon) != "$(session_of rank)" ]]
    signal job TERM
    job_ends 143
    nothing_is_left
}

@test "nothing is left after --timeout" {
    run -124 on node1 oobrun "${LAUNCH[@]}" --timeout 1 --grace 0.1 clinger 'trap "" TERM'
    nothing_is_left
}

@test "nothing is left after a closed pipe" {
    run -141 eval 'on node1 oobrun "${LAUNCH[@]}" --grace 0.1 clinger "all_ready; yes" | true
        exit "${PIPESTATUS[0]}"'
    nothing_is_left
}

@test "nothing is left 5 s after kill -9 of oobrun" {
    ends_when_oobrun_is_killed 5
}

@test "nothing is left after kill -9 of a suspended oobrun" {
    job_start ''
    signal job TSTP
    wait_until state_is 3 T
    signal job KILL
    wait_until is_clean
}

@test "after kill -9 of either process of a daemon, its host is named and its ranks are gone" {
    ends_when_a_daemon_is_killed 3 daemon
    ends_when_a_daemon_is_killed 3 shell
}

@test "a shell that is stopped holds up neither its job nor the job's ending" {
    job_start 'until [[ -e go ]]; do sleep 0.05; done; exit'
    hit STOP 3 shell
    touch go
    job_ends 0
    nothing_is_left

    job_start --grace 600 'trap "touch warned-$rank; exit" TERM; kill -STOP $PPID'
    signal job TERM
    job_ends 143
    has_reports "$stderr" job-interrupted
    [[ -e warned-3 ]]
    nothing_is_left
}

@test "after kill -9 of an inner daemon, its host alone is named" {
    for process in daemon shell; do
        ends_when_a_daemon_is_killed 0 "$process"
        not grep -w b <<<"$stderr"
    done
}

@test "with --keep-going, a lost daemon costs only its own ranks, and is named at once" {
    job_start --keep-going 'until [[ -e go ]]; do sleep 0.05; done; echo "finished $rank"; exit'
    hit KILL 2 daemon
    wait_until is_gone 2
    wait_until grep -q "lost the daemon on c" job.err

    touch go
    job_ends 125
    equal "$(sort <<<"$output" | xargs)" "finished 0 finished 1 finished 3"
    equal "$(grep -c '^oobrun:' <<<"$stderr")" 1
    nothing_is_left
}

@test "nothing is left after a signal in mid-start" {
    start_halfway
    signal job INT
    job_ends 130
    has_reports "$stderr" job-interrupted daemon-start-stalled
    nothing_is_left

    start_halfway
    signal job KILL
    wait_until is_clean
}

@test "a TERM to a shell alone is not blamed on its daemon" {
    job_start ''
    hit TERM 1 shell
    job_ends 125
    has_reports "$stderr" shell-lost

    job_start ''
    hit TERM 1 daemon
    job_ends 125
    has_reports "$stderr" daemon-lost
}
