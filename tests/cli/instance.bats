# oob start, the jobs inside it, oob jobs and oob ps.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated
load ../support/instance

INSTANCE=(--rsh virtual-ssh --fanout 2 -H "a:2,b:2,c:2" --iface lo)

@test "oob start runs its command with the daemons up, returns its status, and leaves nothing" {
    run -7 --separate-stderr on node1 oob start "${INSTANCE[@]}" sh -c \
        'echo "$OOB_INSTANCE" >socket; stat -c %a "${OOB_INSTANCE%/*}"; pgrep -cx oobd
        oobrun printenv OOB_HOST | sort; exit 7'
    equal "$(xargs <<<"$output")" "700 3 a a b b c c"
    equal "$stderr" ""
    [[ ! -e $(dirname "$(<socket)") ]]
    nothing_is_left

    run -0 on node1 env SHELL=/bin/sh oob start "${INSTANCE[@]}" <<<'oobrun -n 1 echo from a shell'
    equal "$output" "from a shell"
}

@test "it waits for the jobs that its command left running" {
    run -0 on node1 oob start "${INSTANCE[@]}" sh -c \
        '(sleep 0.2; oobrun -n 1 sh -c "sleep 0.3; echo late >late") & exit 0'
    equal "$(<late)" late
}

@test "a job has its own environment, folder, input, status and report" {
    GONE=1 CHANGED=old instance_start --launcher fork -H a:2,b:2
    mkdir elsewhere && cd elsewhere

    run -4 --separate-stderr inside env CHANGED=new oobrun -n 1 -H b sh -c \
        'read -r word; echo "$word ${GONE-unset} $CHANGED ${PWD##*/} ${OOB_INSTANCE-none}"; exit 4' <<<typed
    equal "$output" "typed unset new elsewhere none"
    contains "$stderr" "rank 0 on b exited with status 4"
    has_reports "$stderr" rank-exited
}

@test "a job has the limits, file mask and nice value that were set for it, and the next has not" {
    cat >workflow <<'END'
show='echo $(umask) $(ulimit -Ss) $(ulimit -Sn) $(nice)'
(umask 077; ulimit -S -s 4000 -n 300; nice -n 19 oobrun -N 1 sh -c "$show"
    nice -n 19 oob each --array 1 sh -c "$show") >changed
oobrun -N 1 sh -c "$show" >next
sh -c "$show" >own
END
    on node1 oob start "${INSTANCE[@]}" bash -e workflow
    equal "$(uniq -c changed | xargs)" "4 0077 4000 300 19"
    equal "$(uniq next)" "$(<own)"
}

@test "jobs that run together get different slots and cores, and the next waits its turn" {
    HWLOC_SYNTHETIC="package:1 core:4 pu:1" instance_start --launcher fork -H a:4
    for name in one two; do
        hold "$name" -n 2 --bind-to core --report-bindings
    done
    wait_until jobs_are 'running running'
    hold three -n 1
    wait_until jobs_are 'running running queued'
    run -0 on node1 oob stacks "$(on node1 oob jobs --json | jq '.jobs[2].id')"
    has_reports "$output" job-has-no-ranks

    touch end-one
    run -0 finish one
    wait_until test -e three-0
    touch end-two end-three
    run -0 finish two
    equal "$(cat one.err two.err | grep -oP 'cpus \K\d+' | sort | xargs)" "0 1 2 3"
}

@test "one that can never fit is refused at once, unless it asks to oversubscribe" {
    instance_start "${INSTANCE[@]}"

    run -2 --separate-stderr inside oobrun -n 7 true
    has_reports "$stderr" job-never-fits
    run -2 --separate-stderr inside oobrun -H b -n 3 true
    has_reports "$stderr" job-never-fits
    run -0 inside oobrun -n 7 --oversubscribe echo
    run -0 inside oobrun -H b:1,c:1 printenv OOB_HOST
    equal "$(sort <<<"$output" | xargs)" "b c"
}

@test "a job may repeat the instance's options, but not change them" {
    instance_start "${INSTANCE[@]}"

    run -0 inside oobrun "${INSTANCE[@]}" true
    run -2 --separate-stderr inside oobrun --link ud true
    has_reports "$stderr" instance-option
    run -2 --separate-stderr inside oob start true
    has_reports "$stderr" instance-nested
}

@test "a flooding job with a stopped client costs the others nothing" {
    instance_start "${INSTANCE[@]}"
    start flood node1 sh -c '"$@"; exit' - sh -c 'echo $$ >flood.pid; exec "$@" >/dev/null' - \
        env OOB_INSTANCE="$INSTANCE_SOCKET" oobrun -H a:1,b:1,c:1 sh -c 'touch up-$OOB_RANK; exec yes'
    wait_until test -e up-0 -a -e up-1 -a -e up-2
    signal flood STOP

    run -0 inside sh -c 'oobrun -n 3 head -c 5M /dev/zero | wc -c'
    equal "$output" $((15 << 20))
    signal flood KILL
    wait_until jobs_are ''
}

@test "a job whose client or shell is killed leaves nothing behind, and the instance goes on" {
    instance_start --rsh virtual-ssh --fanout 2 -H a,b,c,d --iface lo
    # shellcheck disable=SC2046 # the files list folders
    is_swept() { not on node1 pgrep -f '^(straggler|\S*bash \S*/clinger)' && not ls -d $(cat folders-*); }

    OOB_INSTANCE=$INSTANCE_SOCKET job_start ''
    signal job KILL
    wait_until is_swept

    OOB_INSTANCE=$INSTANCE_SOCKET job_start ''
    hit KILL 1 shell
    job_ends 125
    contains "$stderr" "oob-shell died of signal 9"
    is_swept

    run -0 inside oobrun printenv OOB_HOST
    equal "$(sort <<<"$output" | xargs)" "a b c d"
}

@test "a lost host fails only the jobs with a rank there, and later ones keep off it" {
    instance_start --rsh virtual-ssh --fanout 1 -H a,b,c --iface lo
    hold upper -H a
    hold lower -H b,c
    wait_until test -e upper-0 -a -e lower-0 -a -e lower-1

    on node1 sh -c 'kill -KILL $(ps -o ppid= -p "$(cat upper-0)")'
    run -125 finish upper
    contains "$output" "lost the daemon on a"
    touch end-lower
    run -0 finish lower

    run -0 inside oobrun printenv OOB_HOST
    equal "$(sort <<<"$output" | xargs)" "b c"
    for options in '-n 3' '-H a' '-H a,b' '-H a,b -N 1'; do
        # shellcheck disable=SC2086 # several words
        run -125 --separate-stderr inside oobrun $options true
        has_reports "$stderr" job-hosts-lost
    done
    equal "$(inside oobrun -H a,b -n 1 printenv OOB_HOST)" b
    wait_until grep -q "lost the daemon on a" instance.err
}

@test "a host that does not start stops oob start, unless it is to keep going" {
    printf '#!/bin/sh\n[ "$1" != b ] || { echo "No route to host" >&2; exit 255; }\nexec virtual-ssh "$@"\n' >rsh
    chmod +x rsh

    run -125 --separate-stderr on node1 oob start --rsh "$PWD/rsh" -H a,b,c --iface lo touch ran
    has_reports "$stderr" daemon-start-failed
    [[ ! -e ran ]]

    run -0 --separate-stderr on node1 oob start --rsh "$PWD/rsh" -H a,b,c --iface lo --keep-going \
        oobrun printenv OOB_HOST
    equal "$(sort <<<"$output" | xargs)" "a c"
}

@test "TERM to oob start ends its jobs with their grace, and KILL leaves nothing" {
    instance_start "${INSTANCE[@]}"
    start job node1 env OOB_INSTANCE="$INSTANCE_SOCKET" oobrun -n 1 bash -c \
        'trap "sleep 0.3; echo saved; exit" TERM; touch up; sleep 600 & wait'
    wait_until test -e up
    signal instance TERM
    job_ends 143
    equal "$output" saved
    run -143 finish instance

    instance_start --rsh virtual-ssh --fanout 2 -H a,b,c,d --iface lo
    OOB_INSTANCE=$INSTANCE_SOCKET job_start ''
    signal instance KILL
    job_ends 125
    has_reports "$stderr" instance-lost
    contains "$stderr" "may still be running"
    wait_until is_clean

    run -125 --separate-stderr inside oobrun true
    has_reports "$stderr" instance-unreachable
}

@test "Ctrl-C ends a script, and not only the job or ensemble that it is at" {
    local step

    for step in 'oobrun -n 1' 'oob each --array 1' 'env -u OOB_INSTANCE oob start oobrun -n 1'; do
        echo "$step sh -c 'echo up >\$0; exec sleep 600' \$(tty); touch went-on" >workflow
        PATIENCE_SECONDS=$PATIENCE_SECONDS run -130 python3 "$BATS_TEST_DIRNAME/job/terminal.py" \
            oob start --launcher fork -H a bash workflow <<<$'expect up\ntype \\x03'
        [[ ! -e went-on ]]
    done
}

@test "another user can neither use nor watch an instance, even past its folder" {
    local other=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    local ask='import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(len(s.recv(1)))'

    instance_start "${INSTANCE[@]}"
    run -1 on node1 "${other[@]}" /usr/bin/python3 -I -c "$ask" "$INSTANCE_SOCKET"
    contains "$output" "Permission denied"

    chmod a+rwx "$INSTANCE_SOCKET" "${INSTANCE_SOCKET%/*}"
    run -0 on node1 timeout 20 "${other[@]}" /usr/bin/python3 -I -c "$ask" "$INSTANCE_SOCKET"
    equal "$output" 0
}

@test "oob jobs and oob ps show a plain job under oobrun's process id" {
    run -0 on node1 oob jobs --json
    json_holds "$output" '. == {jobs: []}'
    run -1 --separate-stderr on node1 oob ps
    has_reports "$stderr" no-jobs

    job_start 'case $rank in 1) exit ;; 2) sh -c "while :; do :; done" ;; esac'
    hit STOP 3 rank
    run -0 on node1 oob jobs --json
    json_holds "$output" ".jobs | length == 1 and .[0].id == $(<job.pid) and .[0].state == \"running\"
        and .[0].size == 4 and (.[0].command | contains(\"clinger\"))"

    settled() {
        json_holds "$(on node1 oob ps "$(<job.pid)" --json)" ".ranks | map(.rank) == [0, 1, 2, 3]
            and map(.host) == [\"a\", \"b\", \"c\", \"d\"] and .[0].pid == $(process_of 0 rank)
            and map(.state) == [\"sleeping\", \"ended\", \"running\", \"stopped\"]
            and .[2].cpu_s > .[0].cpu_s and .[0].memory_bytes > 100000"
    }
    wait_until settled
    run -0 on node1 oob ps
    [[ ${lines[4]} =~ ^\ +3\ +d\ +[0-9]+\ +stopped\ +[0-9.]+\ s\ +[0-9.]+\ MiB$ ]]

    run -1 --separate-stderr on node1 oob ps 1
    has_reports "$stderr" job-unknown
    start second node1 oobrun -n 1 sh -c 'touch up; exec sleep 600'
    wait_until test -e up
    run -1 --separate-stderr on node1 oob ps
    has_reports "$stderr" job-ambiguous
}

@test "oob ps calls a rank running while any of its threads is" {
    start job node1 oobrun -n 1 python3 -c 'import threading
def work():
    open("up", "w")
    while True: pass
threading.Thread(target=work).start()'
    wait_until test -e up
    is_shown_running() {
        on node1 grep -q '^State:.S' "/proc/$(on node1 oob ps --json | jq '.ranks[0].pid')/status" &&
            json_holds "$(on node1 oob ps --json)" '.ranks[0] | .state == "running" and .cpu_s > 0.3'
    }
    wait_until is_shown_running
}

@test "mistakes in the oob command are named" {
    run -2 --separate-stderr oob
    has_reports "$stderr" command-missing
    run -2 --separate-stderr oob strat
    has_reports "$stderr" command-unknown
    run -2 --separate-stderr oob jobs 1
    has_reports "$stderr" operand-extra
    run -127 --separate-stderr on node1 oob start ./absent
    has_reports "$stderr" command-not-runnable
}
