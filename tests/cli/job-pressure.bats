# Readers that are slow or blocked.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated

# What a process of the launcher may grow to while a flood is held up, in KiB. The sanitizers keep
# freed memory for a while.
MEMORY_LIMIT=$(((${OOB_SANITIZED:-0} ? 512 : 32) << 10))

# start_blocked [OPTION]... SCRIPT: nobody reads the job's output from the FIFO `blocked`.
start_blocked() {
    mkfifo blocked
    exec {held}<>blocked
    start job node1 sh -c 'exec "$@" >blocked' - oobrun "${LAUNCH[@]}" --grace 0.2 "${@:1:$#-1}" \
        clinger "${!#}" {held}>&-
    wait_until ranks_are_ready
}

# moved PROGRAM wchar|rchar: how many bytes the processes of that name have written or read.
moved() {
    on node1 sh -c 'for process in $(pgrep -x "$0"); do cat /proc/$process/io; done' "$1" |
        awk -v key="$2:" '$1 == key { sum += $2 } END { printf "%d", sum }'
}

# is_held_up PROGRAM wchar|rchar: they have moved more than pipes hold, and have stopped.
is_held_up() {
    local before

    before=$(moved "$@")
    sleep 0.5
    ((before > 1 << 20 && $(moved "$@") < before + 4096))
}

memory_is_flat() {
    local peak

    peak=$(on node1 sh -c 'for process in $(pgrep -x "oobrun|oob-root|oobd|oob-shell"); do cat /proc/$process/status; done' |
        awk '$1 == "VmHWM:" { print $2 }' | sort -n | tail -n 1)
    ((peak > 0 && peak < MEMORY_LIMIT)) || fail "a process grew to $peak KiB"
}

@test "a blocked reader holds up the writers in flat memory, past the peer timeout, and loses nothing" {
    start_blocked --peer-timeout 2 'yes $(printf %0127d $rank) | head -c 64M; exit'
    wait_until is_held_up head wchar
    sleep 2 # the time itself is what is tested
    memory_is_flat
    (($(moved head wchar) < 32 << 20))

    exec {reader}<blocked {held}>&-
    equal "$(awk '{ count[$0]++ } END { for (line in count) print count[line] }' <&"$reader" | xargs)" \
        "524288 524288 524288 524288"
    job_ends 0
}

@test "signals get past a blocked reader" {
    start_blocked 'trap "touch heard-$rank" USR1; yes &'
    wait_until is_held_up yes wchar

    signal job USR1
    wait_until test -e heard-0 -a -e heard-1 -a -e heard-2 -a -e heard-3
    signal job TERM
    job_ends 143
    contains "$stderr" output-dropped
    nothing_is_left
}

@test "--timeout also ends the wait for a reader, once the ranks have ended" {
    mkfifo blocked
    exec {unread}<>blocked
    start job node1 sh -c 'exec "$@" >blocked' - \
        oobrun --timeout 2 --grace 0.2 head -c 500K /dev/zero {unread}>&-
    job_ends 124
    contains "$stderr" job-timed-out
    contains "$stderr" output-dropped
}

@test "a job that has failed waits for a reader that pauses, as a pager does" {
    start_blocked '((rank == 3)) || exec yes
        until [[ -e fail ]]; do sleep 0.05; done; echo last words; exit 3'
    wait_until is_held_up yes wchar
    touch fail
    sleep 13 # the time itself is what is tested

    exec {reader}<blocked {held}>&-
    equal "$(grep -vx y <&"$reader")" "last words"
    job_ends 3
    has_reports "$stderr" rank-exited
}

# start_failed OPTION...: a job has written more than the FIFO `blocked` holds, and has failed.
start_failed() {
    mkfifo blocked
    exec {held}<>blocked
    start job node1 sh -c 'exec "$@" >blocked' - oobrun --grace 0.2 "$@" \
        -n 1 sh -c 'until [ -e pid ]; do sleep 0.05; done; head -c 100K /dev/zero; exit 3' : \
        -n 1 sh -c 'echo $$ >pid; exec sleep 1000' {held}>&-
    wait_until test -s pid
    wait_until not on node1 kill -0 "$(<pid)"
}

@test "a signal ends that wait" {
    start_failed
    signal job TERM
    job_ends 3
    contains "$stderr" output-dropped
}

@test "--timeout ends that wait" {
    start_failed --timeout 6
    run --separate-stderr finish job
    ((status == 3 || status == 124)) # on a busy machine, the time may run out first
    contains "$stderr" output-dropped
}

@test "an abort gets past a blocked reader" {
    start_blocked 'yes & until [[ -e abort-$rank ]]; do sleep 0.05; done
        echo "cmd=abort exitcode=9" >&$PMI_FD'
    wait_until is_held_up yes wchar

    touch abort-3
    for rank in 0 1 2 3; do
        wait_until is_gone "$rank"
    done

    exec {reader}<blocked {held}>&-
    cat <&"$reader" >/dev/null
    job_ends 9
    contains "$stderr" "rank 3 on d aborted the job with code 9"
    nothing_is_left
}

# Rounds of a little over 32 MiB, each with its number. The sanitizers are slow, and get fewer.
ROUNDS=$((${OOB_SANITIZED:-0} ? 2 : 32))

stream() {
    local round

    for ((round = 0; round < ROUNDS; round++)); do
        echo "$round"
        cat blocks
    done
}

@test "1 GiB of input reaches a slow reader exactly, in flat memory" {
    head -c $(((32 << 20) + 7)) /dev/urandom >blocks
    mkfifo input
    stream >input 3>&- &
    START_INPUT=input job_start --stdin 3 '((rank == 3)) || exit 0
        {
            head -c 64K
            until [[ -e go ]]; do sleep 0.05; done
            for _ in {1..16}; do dd bs=64K count=1000 status=none; sleep 0.1; done; cat
        } | cksum >received
        until [[ -e measured ]]; do sleep 0.05; done; exit'
    wait_until is_held_up oobrun rchar
    touch go

    PATIENCE_SECONDS=240 wait_until test -s received
    memory_is_flat
    touch measured
    job_ends 0
    equal "$(<received)" "$(stream | cksum)"
    (($(cut -d ' ' -f 2 received) > ROUNDS << 25))
}
