# Signals to oobrun, from kill and from a terminal.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated

# count_is COUNT LINE FILE
count_is() {
    (($(grep -c "$2" "$3") == $1))
}

# An interactive shell on a terminal of its own, with `run_job` for oobrun and its options.
open_terminal() {
    mkfifo keyboard
    exec {keyboard}<>keyboard
    START_INPUT=keyboard start screen node1 env --default-signal TERM=dumb HISTFILE=/dev/null \
        "JOB=oobrun ${LAUNCH[*]}" script -qfc 'bash --norc --noediting -ib' /dev/null
}

press() {
    printf '%s' "$1" >&"$keyboard"
}

enter() {
    press "$1"$'\n'
}

shows() {
    wait_until grep -q "$1" screen.out
}

@test "INT, TERM and HUP reach every rank, and decide the status" {
    for name in INT TERM HUP; do
        ends_by_signal "$name"
    done
}

@test "KILL follows the grace period" {
    job_start 'trap "echo ignored" TERM; echo trapped'
    wait_until count_is 4 trapped job.out
    signal job TERM
    job_ends 143
    contains "$stderr" "raise --grace"
    nothing_is_left
}

@test "by default a checkpoint after TERM may take more than 3 s, and --grace is not advised" {
    start job node1 oobrun "${LAUNCH[@]}" bash -c \
        'trap "sleep 4; echo saved; exit" TERM; echo trapped; sleep 600 & wait'
    wait_until count_is 4 trapped job.out
    signal job TERM
    job_ends 143
    count_is 4 saved job.out
    not grep -q -e --grace job.err
}

@test "TERM to every process at once, as a batch system sends it, still leaves the ranks their grace" {
    start job node1 oobrun "${LAUNCH[@]}" bash -c \
        'trap "trap \"\" TERM; sleep 1; echo saved; exit" TERM; echo trapped; sleep 600 & wait'
    wait_until count_is 4 trapped job.out
    on node1 sh -c 'kill -TERM $(pgrep -x "oobrun|oob-root|oobd|oob-shell")'
    job_ends 143
    count_is 4 saved job.out
    has_reports "$(<job.err)" job-interrupted
}

# A program that needs a moment to save its work, and whose output is not the rank's.
write_saver() {
    cat >saver <<'EOF'
#!/bin/bash
exec &>>saver.log
trap 'trap "" INT TERM; echo saving; until [[ -e go ]]; do sleep 0.02; done; echo saved; exit' INT TERM
echo trapped
while :; do sleep 0.05; done
EOF
    chmod +x saver
    : >saver.log
    rm -f go
}

@test "a program gets the signal and its grace period, though its wrapper script dies at once" {
    for wrapper in './saver; exit' 'timeout 600 ./saver >/dev/null 2>&1; exit' 'set -m; ./saver; exit'; do
        write_saver
        start job node1 oobrun "${LAUNCH[@]}" --grace 600 bash -c "$wrapper" wrapper
        wait_until count_is 4 trapped saver.log
        signal job TERM
        wait_until count_is 4 saving saver.log
        wait_until not on node1 pgrep -f '^bash .* wrapper$'
        touch go
        job_ends 143
        count_is 4 saved saver.log
    done
}

@test "so does one whose wrapper was sent TERM first, as by a batch system" {
    write_saver
    start job node1 oobrun -n 1 --grace 600 bash -c './saver; exit' wrapper
    wait_until count_is 1 trapped saver.log
    on node1 sh -c 'kill -TERM -$(pgrep -f "^bash .* wrapper$")'
    wait_until count_is 1 saving saver.log
    wait_until not on node1 pgrep -f '^bash .* wrapper$'
    on node1 oob ps
    touch go
    job_ends 143
    count_is 1 saved saver.log
}

@test "a program behind a wrapper is killed when the grace period ends" {
    write_saver
    start job node1 oobrun "${LAUNCH[@]}" --grace 0.5 bash -c './saver; exit'
    wait_until count_is 4 trapped saver.log
    signal job TERM
    job_ends 143
    contains "$stderr" "raise --grace"
    not on node1 pgrep -x saver
}

@test "Ctrl-Z does not take the grace period from ranks that are saving their work" {
    write_saver
    # nsenter would stop with a child that does.
    start job node1 sh -c '"$@"; exit' - sh -c 'echo $$ >job.pid; exec "$@"' - \
        oobrun "${LAUNCH[@]}" --grace 600 ./saver
    wait_until count_is 4 trapped saver.log
    signal job TERM
    wait_until count_is 4 saving saver.log
    signal job TSTP
    wait_until on node1 pgrep --runstates T -x oobrun
    on node1 oob ps
    touch go
    wait_until count_is 4 saved saver.log
    signal job CONT
    job_ends 143
}

@test "an INT that comes twice at once, as from timeout or from a parent, counts as one" {
    write_saver
    start job node1 oobrun -n 1 --grace 600 ./saver
    wait_until count_is 1 trapped saver.log

    # The second is sent as soon as the first has been taken. On a stalled machine it proves nothing.
    run on node1 python3 -c 'import os, signal, sys, time
began = time.monotonic()
for _ in range(2):
    os.kill(int(sys.argv[1]), signal.SIGINT)
    while "ShdPnd:\t" + 16 * "0" not in open(f"/proc/{sys.argv[1]}/status").read():
        pass
os.system("oob ps")
sys.exit(time.monotonic() - began > 0.4)' "$(<job.pid)"
    local stalled=$status
    touch go
    job_ends 130
    ((stalled)) || count_is 1 saved saver.log
}

@test "USR1 and USR2 are passed on, and the job goes on" {
    job_start 'trap "echo one" USR1; trap "echo two; exit" USR2; echo trapped'
    wait_until count_is 4 trapped job.out
    signal job USR1
    wait_until count_is 4 one job.out
    signal job USR2
    job_ends 0
    count_is 4 two job.out
}

@test "under nohup, a hang-up changes nothing" {
    start job node1 nohup oobrun "${LAUNCH[@]}" clinger 'trap "echo heard; exit" USR1; echo trapped'
    wait_until count_is 4 trapped job.out
    signal job HUP
    signal job USR1
    job_ends 0
    count_is 4 heard job.out
}

@test "a suspension may last longer than the peer timeout" {
    outlasts_a_suspension 2
}

@test "an oobrun that is stopped in any way, even in mid-start, never costs the job" {
    printf '#!/bin/sh\ntouch %q; until [ -e %q ]; do sleep 0.02; done; exec virtual-ssh "$@"\n' \
        "$PWD/starting" "$PWD/stopped" >rsh
    chmod +x rsh
    for name in STOP TSTP; do
        start "$name" node1 sh -c '"$@"; exit' - sh -c 'echo $$ >$0.pid; exec "$@"' "$name" \
            oobrun "${LAUNCH[@]}" --rsh "$PWD/rsh" --peer-timeout 2 --start-timeout 60 echo ran
        wait_until test -e starting
        signal "$name" "$name"
        wait_until on node1 sh -c 'ps -o stat= -p "$0" | grep -q T' "$(<"$name.pid")"
        rm starting
    done

    touch stopped
    sleep 3 # the time itself is what is tested
    for name in STOP TSTP; do
        signal "$name" CONT
        run -0 finish "$name"
        equal "$(xargs <<<"$output")" "ran ran ran ran"
    done
}

@test "a suspended job can be ended" {
    job_start ''
    signal job TSTP
    wait_until on node1 pgrep --runstates T -x oobrun
    signal job TERM
    signal job CONT
    job_ends 143
    nothing_is_left
}

@test "Ctrl-C leaves the ranks their grace, and a second one does not" {
    open_terminal
    enter '$JOB --grace 600 clinger "trap \"echo sa\"\"ving\" INT; echo trap\"\"ped"; echo "status $?"'
    wait_until count_is 4 trapped screen.out

    press $'\003'
    wait_until count_is 4 saving screen.out
    state_is 3 RS
    press $'\003'
    shows 'status 130'
    nothing_is_left
}

@test "Ctrl-C does not wait for a script's background processes, which ignore it" {
    open_terminal
    enter '$JOB --grace 600 bash -c "trap \"\" INT; sleep 600 &>/dev/null &
        trap - INT; echo trap\"\"ped; exec sleep 600"; echo "status $?"'
    wait_until count_is 4 trapped screen.out

    press $'\003'
    shows 'status 130'
}

@test "a job whose ranks all survive Ctrl-C goes on, until a second one" {
    open_terminal
    enter '$JOB --grace 1 bash -c "trap : INT; echo trap\"\"ped; while :; do
        read -r word && echo \"<\$word>\" || sleep 0.1; done"; echo "status $?"'
    wait_until count_is 4 trapped screen.out

    press $'\003'
    shows 'explain interrupt-survived'
    enter hello
    shows '<hello>'
    press $'\003'
    shows 'status 130'
}

@test "a Ctrl-C that ends one rank ends the job" {
    open_terminal
    enter '$JOB --grace 2 bash -c "((OOB_RANK == 3)) || trap \"\" INT; echo trap\"\"ped; exec sleep 600"; echo "status $?"'
    wait_until count_is 4 trapped screen.out

    press $'\003'
    shows 'status 130'
    not grep -q survived screen.out
}

@test "Ctrl-Z stops the ranks and all they started, fg resumes them, and the terminal is as it was" {
    open_terminal
    enter 'stty -g >before; $JOB --stdin 3 clinger "read -r word; echo \"<\$word>\"; exit"'
    wait_until ranks_are_ready

    press $'\032'
    shows Stopped
    wait_until not on node1 pgrep --runstates R,S,D -f '^(straggler|\S*bash \S*/clinger)'
    state_is 3 T

    enter 'fg; echo "status $?"; stty -g >after'
    wait_until state_is 3 RS
    enter hello
    shows '<hello>'
    shows 'status 0'
    wait_until cmp -s before after
}

@test "a job in the background runs on, leaves the shell its input, and reads after fg" {
    open_terminal
    enter 'stty tostop; $JOB --stdin 1 clinger "echo run\"\"ning; read -r word; echo \"<\$word>\"; exit" &'
    wait_until count_is 4 running screen.out
    enter 'echo "for the $((1 + 1))nd reader"; jobs'
    shows 'for the 2nd reader'
    shows Running

    enter 'echo "to the fore""ground"; fg; echo "status $?"'
    shows foreground
    enter hello
    shows '<hello>'
    shows 'status 0'
    not grep -q Stopped screen.out
}

@test "on a terminal, other ranks' lines do not wait for ever behind a prompt" {
    open_terminal
    enter '$JOB clinger "case \$rank in 1) printf pro%s mpt ;; 3) until [[ -e seen ]]; do sleep 0.05; done; echo ne\"\"ws ;; esac"'
    shows prompt
    touch seen
    shows '^news'
}
