# The ranks' output on its way to oobrun's.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

@test "binary output arrives exactly, on both streams" {
    head -c 9000001 /dev/urandom >first
    head -c 3000001 /dev/zero >second

    ranks 'case $rank in 1) cat first ;; 3) cat second >&2 ;; esac' >out 2>err
    cmp first out
    cmp second err
}

@test "an unfinished last line arrives as it is, and no whole line runs into it" {
    ranks 'case $rank in
        1) exec 3>&1 >/dev/null; printf unfinished >&3; sleep 0.3; exec 3>&-; touch ended ;;
        3) await ended; echo whole ;;
        esac' >out
    equal "$(tr '\n' '|' <out)" "whole|unfinished"
}

@test "lines of up to 1 MiB never mix, however they are written" {
    for rank in 0 1 2 3 4 5 6 7; do
        for size in 1 4095 65536 300000 1048575 70 1048575; do
            head -c "$size" /dev/zero | tr '\0' "$rank"
            echo
        done >"lines-$rank"
    done

    ranks -N 2 'dd if=lines-$rank bs=$((1000 + rank * 9001)) status=none >&$((1 + rank % 2))' &>out
    for rank in 0 1 2 3 4 5 6 7; do
        grep "^$rank" out | cmp - "lines-$rank"
    done
    equal "$(wc -l <out)" 56
}

@test "a redirected line is not cut, however long it takes, and the others' lines pass it" {
    mkfifo silent
    ranks 'case $rank in
        0) printf 12345; touch begun; until grep -q other out; do sleep 0.02; done; echo 678 ;;
        3) await begun; sleep 0.5; echo other ;;
        esac' <>silent >out
    equal "$(<out)" $'other\n12345678'
}

@test "a flood is not held up by a line that grows dot by dot" {
    mkfifo silent
    ranks 'case $rank in
        0) until [[ -e seen ]]; do printf .; touch begun; sleep 0.05; done; echo ;;
        3) await begun; sleep 0.3; yes $(printf %099d 0) | head -n 100000 ;;
        esac' <>silent >out &
    wait_until eval '(($(wc -l <out) == 100000))'
    touch seen
    wait $!
    equal "$(tr -s . <out | uniq -c | awk '{ print $1, length($2) }' | xargs)" "100000 99 1 1"
}

@test "a prompt shows while input is awaited, and a flood behind it is neither held up nor mixed in" {
    mkfifo keyboard
    ranks 'case $rank in
        0) printf "name? "; read -r name; echo "$name" ;;
        3) await seen; yes $(printf %099d 0) | head -n 200000; touch flooded ;;
        esac' <>keyboard >out &
    wait_until grep -q 'name? ' out
    touch seen
    wait_until test -e flooded
    echo answer >keyboard
    wait $!
    equal "$(uniq -c out | cut -c -20 | xargs)" "1 name? answer 200000 000000000000"
}

@test "a progress bar reaches a log while it runs" {
    ranks '((rank != 3)) || { printf "\r10%%"; await seen; printf "\r100%%\n"; }' >out &
    wait_until grep -q 10% out
    touch seen
    wait $!
    equal "$(<out)" $'\r10%\r100%'
}

@test "two ranks' lines of many megabytes do not mix" {
    ranks '((rank % 2)) || { head -c 12M /dev/zero | tr "\0" $rank; echo; }' >out
    equal "$(tr -s 02 <out | sort | xargs)" "0 2"
    equal "$(wc -c <out)" $(((24 << 20) + 2))
}

@test "output that can be neither printed nor kept ends the job with a report" {
    mkdir small
    run -125 --separate-stderr unshare --mount sh -c \
        'mount -t tmpfs -o size=64k tmpfs small && TMPDIR=$PWD/small "$@" >out' - \
        oobrun "${LAUNCH[@]}" -b yes
    contains "$stderr" "No space left on device"
    reports spool-failed
}

@test "-l and --tag-output label every line" {
    local script='((rank != 3)) || { printf "one\n\ntwo"; echo three >&2; }'

    run -0 --separate-stderr ranks -l "$script"
    equal "$output" $'[3] one\n[3] \n[3] two'
    equal "$stderr" '[3] three'

    run -0 --separate-stderr ranks --tag-output "$script"
    equal "$output" $'[1,3]<stdout>:one\n[1,3]<stdout>:\n[1,3]<stdout>:two'
    equal "$stderr" '[1,3]<stderr>:three'

    run -0 ranks -l 'printf "tail $rank"'
    equal "$(sort <<<"$output" | xargs)" "[0] tail 0 [1] tail 1 [2] tail 2 [3] tail 3"
}

@test "--output-dir writes each rank's bytes to its own file, over an earlier run's" {
    head -c 2000001 /dev/urandom >bytes
    ranks -N 2 --output-dir 'new/the logs' 'echo stale; echo stale >&2'
    mkdir 'new/the logs/attempt-2'
    touch 'new/the logs/'{attempt-2/rank-0.out,rank-7.out.txt}

    run -0 ranks --output-dir 'new/the logs' '((rank == 0)) || cat bytes; ((rank != 3)) || printf oops >&2'
    equal "$output" ""
    cd 'new/the logs'
    for rank in 1 2 3; do
        cmp ../../bytes "rank-$rank.out"
    done
    equal "$(cat rank-0.out rank-?.err)" oops
    equal "$(echo *)" "rank-0.out rank-1.out rank-2.out rank-3.err rank-3.out rank-7.out.txt"
}

@test "the report on a failure names the rank's file of errors, and quotes its end" {
    run -3 --separate-stderr ranks --output-dir logs '((rank != 3)) || { seq 9999; printf "\033[2Jbad"; exit 3; } >&2'
    contains "$stderr" $'logs/rank-3.err, and end with:\n    9996\n    9997\n    9998\n    9999\n    \\x1b[2Jbad\n  More:'
    reports rank-exited
}

@test "each attempt of a job that is restarted has its own files" {
    run -0 --separate-stderr ranks -n 1 --max-restarts 1 --output-dir logs \
        'echo "attempt $OOB_RESTART_COUNT" >&2; ((OOB_RESTART_COUNT))'
    equal "$(cat logs/{,attempt-2/}rank-0.err | xargs)" "attempt 0 attempt 1"
    contains "$stderr" $'logs/rank-0.err, and end with:\n    attempt 0'
}

@test "what a failing rank wrote last comes before the report" {
    run -3 ranks '((rank != 3)) || { seq 100000; printf "last words" >&2; exit 3; }'
    equal "$(grep -cx '[0-9]*' <<<"$output")" 100000
    contains "$output" $'last words\noobrun: rank 3 on d'
}

@test "a filter that outlives its rank is still heard" {
    run -0 ranks '((rank != 1)) || { exec > >(sleep 2.5; sort); printf "2\n1\n"; }'
    equal "$output" $'1\n2'
}

@test "a job that fails does not wait for what its ranks left writing" {
    run -3 --separate-stderr ranks --grace 0.2 '((rank != 1)) || {
        setsid sh -c "trap \"\" TERM; touch up; while echo more; do sleep 0.1; done" & await up; exit 3; }'
    reports rank-exited
}

@test "on a terminal, ranks write to one too, so libc holds no line back, and no byte changes" {
    local job

    head -c 300001 /dev/urandom >bytes
    echo '((OOB_RANK != 3)) || { [[ -t 1 ]] && cat bytes; }' >rank.sh
    job="stty raw -echo; timeout --foreground $PATIENCE_SECONDS oobrun ${LAUNCH[*]} --stdin none bash rank.sh"

    mkfifo keyboard
    script -qec "$job" /dev/null <>keyboard >screen
    cmp bytes screen
    run -1 launch bash rank.sh
}

@test "Python's print, and with --line-buffered libc's lines, outlast a rank that is killed" {
    run -137 --separate-stderr launch -n 1 python3 -c 'import os; print("kept"); os.kill(os.getpid(), 9)'
    equal "$output" kept
    equal "$(launch -n 1 -x PYTHONUNBUFFERED= printenv PYTHONUNBUFFERED)" ""

    run -137 --separate-stderr launch -n 1 --line-buffered perl -e 'print "kept\n"; kill 9, $$'
    equal "$output" kept
    run -137 --separate-stderr launch -n 1 perl -e 'print "a pipe is buffered\n"; kill 9, $$'
    equal "$output" ""
}

@test "a program that loads Open MPI writes to a terminal, also through a library or a wrapper" {
    mkdir lib
    echo '#include <mpi.h>
        int ask(int *flag) { return MPI_Initialized(flag); }' >ask.c
    echo '#include <stdio.h>
        #include <unistd.h>
        int ask(int *); int main(void) { int flag; ask(&flag); printf("%d", isatty(1)); }' >main.c
    mpicc.openmpi -shared -fPIC ask.c -o lib/libask.so
    cc main.c -Llib -lask -Wl,-rpath,'$ORIGIN/lib' -o solver
    printf '#!/bin/sh\nexec "$@"\n' >wrapper
    printf '#!/bin/bash\nset -e # first\nA=b exec nice -n 1 ./solver\n' >script
    chmod +x wrapper script

    equal "$(launch -n 1 ./solver)" 1
    equal "$(launch -n 1 env A=b ./solver)" 1
    equal "$(launch -n 1 ./wrapper ./solver -in x)" 1
    equal "$(launch -n 1 sh -c 'cd . && ./solver')" 1
    equal "$(launch -n 1 ./script)" 1
    launch -n 1 sh -c 'gzip -c ./solver' >packed
    gunzip <packed | cmp - solver
}

@test "when the pseudo-terminals run out, the other ranks write to pipes" {
    run -0 unshare --mount sh -c 'mount -t devpts -o newinstance,max=3 devpts /dev/pts && "$@"' - \
        oobrun -n 8 --line-buffered bash -c 'touch up-$OOB_RANK
            until [[ -e up-7 ]]; do sleep 0.02; done; [[ -t 1 ]]; echo $?'
    equal "$(sort <<<"$output" | xargs)" "0 0 0 1 1 1 1 1"
}

@test "a closed pipe ends the job with 141 and no report" {
    run -141 --separate-stderr eval 'launch yes | head -n 1; exit "${PIPESTATUS[0]}"'
    equal "$output" y
    equal "$stderr" ""
}

@test "a full disk is a reported failure, even when the ranks have all returned 0" {
    run -125 --separate-stderr eval 'launch echo lost >/dev/full'
    contains "$stderr" "cannot write to standard output"
    contains "$stderr" "No space left on device"
    reports output-failed

    mkdir small
    run -125 --separate-stderr unshare --mount sh -c 'mount -t tmpfs -o size=64k tmpfs small && "$@"' - \
        oobrun "${LAUNCH[@]}" --output-dir small yes
    contains "$stderr" "cannot write to small/rank-"
    reports output-failed
}

@test "an output folder that cannot be made stops the job before it starts" {
    touch file
    run -125 --separate-stderr launch --output-dir file/logs touch ran
    reports output-failed
    [[ ! -e ran ]]

    mkdir locked
    run -125 unshare --mount sh -c 'mount -t tmpfs -o ro tmpfs locked && "$@"' - \
        oobrun --output-dir locked/new/logs true
    contains "$output" "cannot write to locked/new on"
    contains "$output" "Read-only file system"
}

@test "closed descriptors are not mistaken for oobrun's own" {
    launch true <&- >&- 2>&-
    run -125 eval 'launch echo lost >&-'
}

@test "the caller's descriptors keep their flags, blocking or not" {
    cat >flags.py <<'EOF'
import os, subprocess, sys
for blocking in True, False:
    their_input, feed = os.pipe()
    drain, their_output = os.pipe()
    for end in their_input, their_output:
        os.set_blocking(end, blocking)
    job = subprocess.Popen(sys.argv[1:], stdin=their_input, stdout=their_output)
    size = len(os.read(drain, 1))
    assert os.get_blocking(their_input) == os.get_blocking(their_output) == blocking
    os.write(feed, b"3000000\n")
    while size < 3000002:
        size += len(os.read(drain, 4096))
    assert job.wait() == 0
    assert os.get_blocking(their_input) == os.get_blocking(their_output) == blocking
EOF
    timeout "$PATIENCE_SECONDS" python3 flags.py oobrun "${LAUNCH[@]}" --stdin 1 \
        bash -c '((PMI_RANK != 1)) || { echo x; read -r size; head -c "$size" /dev/zero; }'
}
