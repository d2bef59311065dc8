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
        1) exec 3>&1 >/dev/null; printf unfinished >&3; exec 3>&-; touch ended ;;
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

@test "a prompt shows before its line ends, and the others' lines wait for that end" {
    ranks 'case $rank in
        1) printf "name? "; await interrupted; echo answer ;;
        3) await seen; echo other; sleep 0.2; touch interrupted ;;
        esac' >out &
    wait_until grep -q 'name? ' out
    touch seen
    wait $!
    equal "$(<out)" $'name? answer\nother'
}

@test "a flood behind an open line is pushed back, and then arrives whole" {
    ranks 'case $rank in
        1) printf open; await flooding; sleep 0.5; echo " and shut" ;;
        *) await seen; touch flooding; yes "$(printf %099d $rank)" | head -n 100000 ;;
        esac' >out &
    wait_until grep -q open out
    touch seen
    wait $!
    equal "$(head -n 1 out)" "open and shut"
    equal "$(tail -n +2 out | awk '{ count[$0]++ } END { for (line in count) print count[line] }' | xargs)" \
        "100000 100000 100000"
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
    ranks --output-dir 'new/the logs' 'echo stale; echo stale >&2'

    run -0 ranks --output-dir 'new/the logs' '((rank == 0)) || cat bytes; ((rank != 3)) || printf oops >&2'
    equal "$output" ""
    cd 'new/the logs'
    for rank in 1 2 3; do
        cmp ../../bytes "rank-$rank.out"
    done
    equal "$(cat rank-0.out rank-?.err)" oops
}

@test "what a failing rank wrote last comes before the report" {
    run -3 ranks '((rank != 3)) || { seq 100000; printf "last words" >&2; exit 3; }'
    equal "$(grep -cx '[0-9]*' <<<"$output")" 100000
    contains "$output" $'last words\noobrun: rank 3 on d'
}

@test "a filter that outlives its rank is still heard" {
    run -0 ranks '((rank != 1)) || { exec > >(sort); printf "2\n1\n"; }'
    equal "$output" $'1\n2'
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
