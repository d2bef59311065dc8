# A failure costs only what failed: the tree of daemons routes round it.
# shellcheck disable=SC2016,SC2034,SC2154 # scripts for the ranks; endings.bash; bats sets $stderr

load job/isolated

# One rank a host, each below the one before.
CHAIN=(--fanout 1 --keep-going)

# rsh_failing SCRIPT: makes ./rsh, which runs the script with $1 as the host and then acts as ssh.
rsh_failing() {
    printf '#!/bin/bash\n%s\nexec virtual-ssh "$@"\n' "$1" >rsh
    chmod +x rsh
}

@test "hosts that do not start are routed round, whoever starts them" {
    local who

    rsh_failing 'case $1 in n01|n02|n08) echo "$1 is down" >&2; exit 1; esac'
    for who in --fanout=2 --start-from-root; do
        run -125 --separate-stderr on node1 oobrun --rsh "$PWD/rsh" --fanout 2 "$who" --keep-going \
            -H 'n[01-14]' hostname
        equal "$(sort <<<"$output" | xargs)" "$(echo n0{3..7} n09 n{10..14})"
    done
}

@test "when daemons die in mid-stream, the output below them arrives once and in order" {
    job_start "${CHAIN[@]}" '((rank == 3)) && { seq 1500000; touch half; seq 1500001 4000000; }
        until [[ -e go ]]; do sleep 0.05; done; exit'
    wait_until test -e half
    hit KILL 0 daemon
    hit KILL 2 daemon
    touch go

    wait_until test -s job.status
    equal "$(<job.status)" 125
    seq 4000000 | cmp - job.out
    not grep -w -e 'on b' -e 'on d' job.err
    wait_until is_clean
}

@test "when a daemon dies in mid-stream, the input below it arrives once and in order" {
    seq 3000000 >numbers
    START_INPUT=numbers job_start "${CHAIN[@]}" --stdin 3 '((rank == 3)) && {
            dd bs=64K count=20 iflag=fullblock status=none; touch half
            until [[ -e go ]]; do sleep 0.05; done; cat; } >copy
        until [[ -e go ]]; do sleep 0.05; done; exit'
    wait_until test -e half
    hit KILL 1 daemon
    touch go

    job_ends 125
    cmp numbers copy
    wait_until is_clean
}

@test "the status and the signals of an adopted host go on" {
    job_start "${CHAIN[@]}" 'trap "echo $rank heard; exit 0" USR1; touch trapped-$rank
        while :; do sleep 0.05; done 2>/dev/null'
    wait_until test -e trapped-0 -a -e trapped-2 -a -e trapped-3
    hit KILL 1 daemon
    wait_until grep -q "lost the daemon on b" job.err
    hit KILL 3 rank
    wait_until is_gone 3
    signal job USR1

    run --separate-stderr finish job
    equal "$(sort <<<"$output" | xargs)" "0 heard 2 heard"
    contains "$stderr" "rank 3 on d died of signal 9"
    wait_until is_clean
}

@test "a killed oobrun leaves no adopted daemon behind" {
    job_start "${CHAIN[@]}" ''
    hit KILL 0 daemon
    wait_until grep -q "lost the daemon on a" job.err
    signal job KILL
    PATIENCE_SECONDS=10 wait_until is_clean
}

@test "a killed root leaves no daemon behind, adopted or not" {
    job_start --keep-going ''
    hit KILL 0 daemon
    wait_until grep -q "lost the daemon on a" job.err
    on node1 kill -KILL "$(on node1 ps -o ppid= -p "$(process_of 2 daemon)" | xargs)"
    job_ends 125
    PATIENCE_SECONDS=10 wait_until is_clean
}

@test "without --keep-going, one report names each host that does not start, with its own cause" {
    rsh_failing 'case $1 in n1) echo no route >&2; exit 1;; n2) sleep 2.5; echo disk full >&2; exit 1; esac'
    run -125 on node1 oobrun --rsh "$PWD/rsh" --fanout 1 -H 'n[1-3]' sleep 1000
    has_reports "$output" daemon-start-failed
    contains "$output" "n[1-2]"
    contains "$output" "no route"
    contains "$output" "disk full"
}

@test "a preload that is under way goes on below a daemon that dies" {
    # c's start waits, which holds the file up in the middle.
    rsh_failing "cd '$PWD'"'; echo $$ >"pid-$1"; until [[ $1 != c || -e go ]]; do sleep 0.05; done'
    head -c 30000001 /dev/urandom >bytes
    start job node1 oobrun --rsh "$PWD/rsh" "${CHAIN[@]}" -H a,b,c --preload bytes \
        sh -c 'cmp "$OOB_PRELOAD_DIR/bytes" bytes && hostname'
    wait_until test -s pid-c
    on node1 kill -KILL "$(<pid-a)"
    wait_until grep -q "lost the daemon on a" job.err
    touch go

    job_ends 125
    equal "$(sort <<<"$output" | xargs)" "b c"
}

@test "in an instance, a job goes through its barrier when a relay without its ranks dies" {
    rsh_failing "cd '$PWD'"'; echo $$ >"pid-$1"'
    cat >rank <<'END'
ask() { echo "cmd=$1" >&"$PMI_FD"; read -r reply <&"$PMI_FD"; }
ask "init pmi_version=1 pmi_subversion=1"
touch "rank-$PMI_RANK"
until [[ $PMI_RANK == 0 || -e go ]]; do sleep 0.05; done
ask barrier_in
echo "$(hostname) ${reply%% *}"
ask finalize
END
    start job node1 oob start --rsh "$PWD/rsh" --fanout 1 -H a,b,c \
        sh -c 'oobrun --pmi pmi1 -H b,c bash rank; echo "status $?"'
    wait_until test -e rank-0 -a -e rank-1
    on node1 kill -KILL "$(<pid-a)"
    touch go

    run --separate-stderr finish job
    equal "$(sort <<<"$output" | xargs)" "b cmd=barrier_out c cmd=barrier_out status 0"
}

@test "with three of 100 hosts down, the other 97 answer and the three are named" {
    rsh_failing 'case $1 in n001|n008|n009) exit 1; esac'
    run -125 --separate-stderr on node1 oobrun --rsh "$PWD/rsh" --keep-going -H 'n[001-100]' hostname
    equal "$(sort -u <<<"$output" | wc -l)" 97
    contains "$stderr" "cannot start the daemon on n[001,008-009]"
}

@test "a host whose parent dies while it is logging in is started again, and runs once" {
    rsh_failing "cd '$PWD'"'; echo $$ >"pid-$1"; [[ $1 != b || -e go ]] || exec cat'
    start job node1 oobrun --rsh "$PWD/rsh" "${CHAIN[@]}" -H a,b,c \
        sh -c '[ "$OOB_HOST" != a ] || sleep 600; hostname'
    wait_until test -s pid-b
    touch go
    on node1 kill -KILL "$(<pid-a)"

    job_ends 125
    equal "$(sort <<<"$output" | xargs)" "b c"
}

@test "a job that is ended does not give a login that hangs its grace, and names the host" {
    rsh_failing '[[ $1 != b ]] || exec sleep 600'
    run -124 on node1 oobrun --rsh "$PWD/rsh" --fanout 1 -H a,b,c --timeout 1 --grace 600 \
        --start-timeout 600 sleep 600
    contains "$output" "the daemon on b,c did not start in time"
}
