# Ensembles of tasks: oob each.
# shellcheck disable=SC2016,SC2154 # scripts for the tasks; bats sets $stderr

load job/launch

each() {
    timeout --kill-after 5 "$PATIENCE_SECONDS" oob each "${LAUNCH[@]}" "$@"
}

# in_turn ARGUMENT...: one task at a time, so that their order is known.
in_turn() {
    each -j 1 "$@"
}

# tasks [OPTION]... SCRIPT: each task runs the script in bash, with its input in $1.
tasks() {
    each "${@:1:$#-1}" bash -c "await() { until [[ -e \$1 ]]; do sleep 0.02; done; }
        ${!#}" - {}
}

# cramped COMMAND...: with 8 MiB under TMPDIR, and as much in memory, there is room for about 15.
cramped() {
    mkdir -p small
    unshare --mount bash -c 'mount -t tmpfs -o size=8m tmpfs small && TMPDIR=$PWD/small "$@"' - "$@"
}

@test "each input is one argument, whatever it holds" {
    printf '%s\n' 'two  words' '$(touch ran); `touch ran`' "it's \"{}\" *" -n $'\xff\t\\n' ' padded ' >inputs

    in_turn printf '%s\n' <inputs >out
    cmp out inputs
    [[ ! -e ran ]]
    equal "$(echo a | each echo '<{}>' '{}{}')" "<a> aa"
    equal "$(printf 'a\r\nb\0\0' | in_turn -0 printf '[%s]\n')" $'[a\r\nb]\n[]'
}

@test "files as Windows saves them, or with blank lines, give the same tasks" {
    for text in 'a\nb c\n' '\xef\xbb\xbfa\r\nb c\r\n' '\na\r \t\rb c'; do
        equal "$(printf %b "$text" | in_turn printf '[%s]\n')" $'[a]\n[b c]'
    done
    equal "$(each false </dev/null)" ""

    run -2 --separate-stderr in_turn echo < <(printf 'first\nb\0c\nlast\n')
    equal "$output" first
    contains "$stderr" "line 2 of standard input"
    reports task-line-invalid

    run -2 --separate-stderr each echo < <(tr '\0' a </dev/zero)
    contains "$stderr" "128 KiB"
}

@test "--array counts, and --commands runs each line in a shell" {
    equal "$(in_turn --array 1-3,008-010,20-40:10 echo | xargs)" "1 2 3 008 009 010 20 30 40"

    printf '# a comment\r\necho a | tr a b\r\n  \r\necho "{} $OOB_RANK"\r\n' >list
    equal "$(in_turn --commands list)" $'b\n{} 0'

    run -2 --separate-stderr each --array 5-1 echo
    reports option-value-invalid
    run -2 --separate-stderr each --commands missing
    reports tasks-unreadable
    for arguments in '' '--commands list echo' '--commands list --array 1' '--resume echo'; do
        # shellcheck disable=SC2086 # several words
        run -2 --separate-stderr each $arguments </dev/null
        reports tasks-unclear
    done
    run -2 --separate-stderr each --pty echo </dev/null
    contains "$stderr" "Tasks read no input"
}

@test "tasks fill the slots, start before the input ends, and each one's output stays together" {
    { seq 4 && wait_until test -e up-4 && echo 5; } |
        tasks 'echo "$1"; touch up-$1; for n in 1 2 3 4; do await up-$n; done; printf "$1"' >out
    equal "$(uniq -c out | sort -k 2 | xargs)" "2 1 2 2 2 3 2 4 2 5"
}

@test "tasks spread over all hosts, however those are named, or the placement is refused" {
    local options wait='touch $0-$OOB_HOST; until [ -e $0-a -a -e $0-b ]; do sleep 0.02; done'

    printf '%s\n' a c b a b >turns
    for options in '' '--map-by ppr:1:core'; do
        rm -f up-*
        # shellcheck disable=SC2086 # several words
        timeout "$PATIENCE_SECONDS" oob each --launcher fork -f turns --exclude c $options \
            --array 1-4 sh -c "$wait" up
        [[ ! -e up-c ]]
    done

    run -2 --separate-stderr oob start --launcher fork -H a:2,b:2 oob each -H a:1,b:1 --array 1 true
    reports tasks-pinned
}

@test "tasks that a host has no descriptors for wait their turn" {
    ulimit -n 128
    run -0 --separate-stderr oob each -H localhost:64 --array 1-64 sh -c 'echo >>started
        until [ "$(wc -l <started)" -ge 20 ]; do sleep 0.1; done; sleep 0.5; echo "$1"' -
    equal "$(sort -n <<<"$output" | xargs)" "$(echo {1..64})"
    contains "$stderr" "hard limit of 128 file descriptors is enough for 20 ranks"
    reports slots-beyond-descriptors
}

@test "output of any size is kept together in flat memory" {
    local limit=$(((${OOB_SANITIZED:-0} ? 512 : 32) << 10))

    python3 -c 'import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, "oob", sys.argv[1:]), 0)
print(usage.ru_maxrss, file=open("peak", "w"))' oob each "${LAUNCH[@]}" --array 1-3 \
        bash -c 'yes $(printf %0127d $1) | head -c 24M' - | uniq -c >counts
    equal "$(awk '{ print $1 }' counts | xargs)" "196608 196608 196608"
    (($(<peak) < limit)) || fail "a process grew to $(<peak) KiB"
}

@test "a task that floods TMPDIR fails alone, whoever's write finds it full, and its space is used again" {
    cat >task <<'END'
#!/bin/bash
case $1 in
hoard) yes hoard | head -c 13M; touch hoarded; exec sleep 600 ;;
innocent) until [[ -e hoarded ]]; do sleep 0.02; done; yes innocent | head -n 600000 ;;
flood) until grep -qs innocent log; do sleep 0.02; done; exec yes flood ;;
later) until grep -qs flood log; do sleep 0.02; done; yes later | head -n 2000000 ;;
esac
END
    chmod +x task

    # A limit on the size of files is like a file system that cannot free a part of one.
    for limit in unlimited 8192; do
        rm -f hoarded log
        run -125 --separate-stderr cramped bash -c 'set -o pipefail; (ulimit -f $0; "$@") | uniq -c' \
            "$limit" oob each "${LAUNCH[@]}" --joblog log ./task <<<$'hoard\ninnocent\nflood\nlater'
        equal "$(xargs <<<"$output")" "600000 innocent 2000000 later"
        equal "$(jq -r '"\(.task) \(.status)"' log | sort | xargs)" "1 125 2 0 3 125 4 0"
        contains "$stderr" $'task 3 failed (its output is dropped): ./task flood\n  cannot keep data in '"$PWD/small"
        reports spool-failed spool-failed tasks-failed
    done
}

@test "a flood leaves room for the other tasks' files and for the log" {
    run -125 --separate-stderr cramped oob each "${LAUNCH[@]}" --joblog small/log --array 1-2 bash -c '
        (($1 == 2)) || exec yes
        until [[ -s small/log ]]; do echo >small/own || exit; done; echo fine' -
    equal "$output" fine
    reports spool-failed tasks-failed
}

@test "when output that waits for its reader fills TMPDIR, tasks wait too, and a signal still ends them" {
    cat >script <<'END'
is_full() { (($(stat -f -c %a small) * $(stat -f -c %S small) < 1200000)); }
mkfifo pipe
oob each "${@:2}" --array 1-2 bash -c '(($1 == 1)) || until [[ -e printing ]]; do sleep 0.02; done
    yes $1 | head -c 13M' - >pipe &
exec <pipe
read -r && touch printing
until is_full; do sleep 0.02; done
if [[ $1 == read ]]; then uniq -c; else kill -TERM $!; fi
wait $!
END
    run -0 cramped timeout "$PATIENCE_SECONDS" bash script read "${LAUNCH[@]}"
    equal "$(xargs <<<"$output")" "$(((13 << 19) - 1)) 1 $((13 << 19)) 2"

    rm pipe printing
    cramped timeout "$PATIENCE_SECONDS" bash script signal "${LAUNCH[@]}" 2>err || equal $? 143
}

@test "a task has the ranks, labels and files that are asked for" {
    equal "$(tasks -n 3 -l --array 7 'echo "$1 of $PMI_SIZE"' | sort | xargs)" \
        "[0] 7 of 3 [1] 7 of 3 [2] 7 of 3"

    run -3 --separate-stderr tasks --output-dir logs --retries 1 \
        'echo "out $1"; [[ $1 == good ]] || { echo oops >&2; exit 3; }' <<<$'good\n../bad'
    equal "$output" ""
    equal "$(cat logs/good/rank-0.out logs/%2E.%2Fbad/{,attempt-1/}rank-0.out | xargs)" \
        "out good out ../bad out ../bad"
    contains "$stderr" $'bad/attempt-1/rank-0.err, and end with:\n    oops'
    contains "$stderr" $'bad/rank-0.err, and end with:\n    oops'

    run -2 --separate-stderr each -n 5 --array 1-100 true
    equal "$(grep -c More: <<<"$stderr")" 1
}

@test "a task's folder has its last attempt, and equal inputs never share one" {
    local count='echo >>runs; wc -l <runs; [[ $(wc -l <runs) != [15] ]]'

    tasks --output-dir retried --retries 1 "$count" <<<x
    equal "$(cat retried/x/{attempt-1/,}rank-0.out | xargs)" "1 2"

    run -1 tasks -j 1 --output-dir logs --joblog log "$count" <<<$'x\nx\nx\nx'
    tasks --output-dir logs --joblog log --resume "$count" <<<$'x\nx\nx\nx'
    equal "$(cat logs/x{,%-2,%-3,%-4,%-4-2}/rank-0.out | xargs)" "3 4 5 6 7"

    tasks --output-dir logs 'echo afresh' <<<x
    equal "$(<logs/x/rank-0.out)" afresh
}

@test "each task gets the preloaded files and program" {
    seq 100000 >table
    printf '#!/bin/sh\n[ "$0" = "$OOB_PRELOAD_DIR/task" ] && sed -n "$1p" "$OOB_PRELOAD_DIR/table"\n' >task
    chmod +x task
    equal "$(each -s --preload table --array 1-9 ./task | sort | xargs)" "$(echo {1..9})"
}

@test "failures are reported and summed up, and the other tasks still run" {
    run -3 --separate-stderr in_turn --array 1-5 sh -c 'echo $1; exit $(($1 % 2 ? 0 : $1 + 1))' -
    equal "$(xargs <<<"$output")" "1 2 3 4 5"
    contains "$stderr" "2 of 5 tasks failed"
    contains "$stderr" "task 4, status 5: sh -c 'echo \$1; exit"
    reports rank-exited rank-exited tasks-failed

    run -124 --separate-stderr each --timeout 0.3 sleep <<<600
    reports job-timed-out tasks-failed
}

@test "a task is retried on other hosts, and only its last attempt's output is printed as its own" {
    run -0 --separate-stderr tasks --retries 3 --label-host --joblog log --array 1 \
        'echo >>tries; echo "try $(wc -l <tries)"; (($(wc -l <tries) == 4))'
    [[ $output == ?": try 4" ]]
    equal "$(grep -h ': try' <<<"$output"$'\n'"$stderr" | cut -c 1 | sort | xargs)" "a b c d"
    json_holds "$(<log)" ".attempts == 4 and .status == 0 and .hosts == \"${output::1}\""

    run -1 oob each --retries 2 --array 1 sh -c 'echo >>alone; false'
    equal "$(wc -l <alone)" 3
}

@test "the tasks of hosts that do not start, or that are lost, run elsewhere" {
    printf '#!/bin/bash\n[[ $1 != [abc] ]] || exit 255\nexec virtual-ssh "$@"\n' >rsh
    chmod +x rsh
    run -0 --separate-stderr oob each --rsh "$PWD/rsh" -H a,b,c,d --array 1-8 --label-host echo
    equal "$(sort <<<"$output" | xargs)" "$(echo 'd: '{1..8})"

    run -0 --separate-stderr tasks --array 1-12 '[[ $OOB_HOST != c ]] || {
        read -r _ _ _ daemon _ </proc/$PPID/stat; kill -KILL "$daemon"; sleep 600; }; echo "$1"'
    equal "$(sort -n <<<"$output" | xargs)" "$(echo {1..12})"
    contains "$stderr" "failed, and is tried again"
}

@test "no task waits for a login that hangs, and the loss of every host is summed up" {
    printf '#!/bin/bash\n[[ $1 != a ]] || exec sleep 600\nexec virtual-ssh "$@"\n' >rsh
    chmod +x rsh
    run -0 oob each --rsh "$PWD/rsh" -H a,b --start-timeout 600 --joblog log --array 1-4 true
    equal "$(jq -r '.hosts, .attempts' log | xargs)" "b 1 b 1 b 1 b 1"

    run -125 --separate-stderr oob each --rsh virtual-ssh -H a --array 1-9 bash -c '(($1 < 3)) || {
        read -r _ _ _ daemon _ </proc/$PPID/stat; kill -KILL "$daemon"; sleep 600; }' -
    contains "$stderr" "the remaining tasks were not run, after 2 had succeeded"
}

@test "inside an instance, ensembles share its daemons and its slots" {
    cat >task <<'EOF'
#!/bin/sh
mkdir "busy-$OOB_HOST" && sleep 0.05 && rmdir "busy-$OOB_HOST" && echo "$1"
EOF
    chmod +x task
    oob start --rsh virtual-ssh -H a,b bash -c 'oob each --array 1-6 ./task >first &
        oob each --array 7-12 ./task >second && wait $! && oob each -H b --array 1-2 sh -c hostname >third'
    equal "$(sort -n first second | xargs)" "$(echo {1..12})"
    equal "$(xargs <third)" "b b"
}

@test "--halt starts no more tasks, and lets those that run finish" {
    run -9 --separate-stderr tasks --halt --joblog log --array 1-100 'touch up-$1
        (($1 != 2)) || { for n in 1 3 4; do await up-$n; done; exit 9; }
        until [[ -s log ]]; do sleep 0.02; done; echo "$1"'
    equal "$(sort <<<"$output" | xargs)" "1 3 4"
    contains "$stderr" "The remaining tasks were not run."
}

@test "--resume goes by the command, and runs what failed, is new, or was cut from the log" {
    printf '%s\n' a twice $'\xff' bad cut >inputs
    run -1 tasks -j 1 --joblog log '[[ $1 != bad || -e mended ]] && echo "$1"' <inputs
    json_holds "$(head -n 1 log)" '.version == 1 and .task == 1 and .command[-1] == "a"'
    json_holds "$(head -n 1 log)" '.seconds >= 0 and (now - .start | fabs) < 600'

    cp log before
    run -2 --separate-stderr tasks --joblog log true <inputs
    reports joblog-exists
    cmp log before

    truncate -s -20 log
    touch mended
    { tac inputs && printf '%s\n' twice new $'\xfe'; } >again
    tasks -j 1 --joblog log --resume '[[ $1 != bad || -e mended ]] && echo "$1"' <again >out
    equal "$(<out)" $'cut\nbad\ntwice\nnew\n\xfe'
    equal "$(jq .status log | xargs)" "0 0 0 1 0 0 0 0 0"

    each --joblog crashed --array 1 true
    truncate -s +300 crashed
    each --joblog crashed --resume --array 1-2 true
    equal "$(jq .task crashed | xargs)" "1 2"
}

@test "--resume finds each success in a long log, as often as it is there" {
    { seq 5000 | grep -vx 1234 && seq 2 500; } |
        sed 's/.*/{"version":1,"command":["echo","&"],"status":0}/' >log
    equal "$(in_turn --joblog log --resume --array 1-5001,1-501 echo | xargs)" "1234 5001 1 501"
}

@test "a file that is no job log is left alone, and a log that fails is reported" {
    for text in 'precious' '\0\0' '{"version":2}\n' '{"vers\n{}\n' '{"version":1}\r{"version":1}'; do
        printf %b "$text" >log
        run -2 --separate-stderr each --joblog log --resume --array 1 touch ran
        reports joblog-invalid
        printf %b "$text" | cmp - log
    done
    [[ ! -e ran ]]

    run -2 --separate-stderr flock held oob each --joblog held --resume --array 1 true
    reports joblog-unusable
    run -2 --separate-stderr eval 'each --joblog /dev/stdout --array 1 echo >both'
    reports joblog-unusable
    run -2 eval 'each --joblog both --array 1 echo 2>both'
    run -125 --separate-stderr each --joblog /dev/full --array 1 true
    reports joblog-unusable
}

@test "a task is logged only once its output is written" {
    run -125 eval 'each --joblog lost --array 1-3 echo >/dev/full'
    [[ ! -s lost ]]

    mkfifo blocked
    exec {held}<>blocked
    tasks -j 1 --joblog log --array 1-2 'head -c 200K /dev/zero; touch up-$1' >blocked {held}>&- 3>&- &
    wait_until test -e up-2
    [[ ! -s log ]]
    head -c 400K <&"$held" >/dev/null
    wait $!
    equal "$(wc -l <log)" 2
}

@test "a log whose reader stalls holds up no signal, and loses no entry if it reads on" {
    local long reader
    long=$(printf %070000d 0)
    mkfifo log
    stall() {
        rm -f up-*
        oob each "${LAUNCH[@]}" -j 1 --joblog log --array 1-3 sh -c 'touch up-$1' "$long" {reader}>&- 3>&- &
        wait_until test -e up-3
    }

    exec {reader}<>log
    stall
    equal "$(head -n 3 <&"$reader" | jq .task | xargs)" "1 2 3"
    wait $!

    stall
    kill -TERM $!
    wait_until not kill -0 $!
    wait $! || equal $? 143
}

@test "a closed pipe ends the tasks with 141, and what they had written is not shown" {
    run -141 --separate-stderr eval 'set -o pipefail; tasks --array 1-2 "echo \$1; touch up-\$1
        ((\$1 == 1)) || exec sleep 600; await up-2; await closed" | { exec <&-; touch closed; }'
    equal "$stderr" ""
}

@test "a signal ends the running tasks, and only those that had finished are logged" {
    oob each "${LAUNCH[@]}" --joblog log --array 1-1000 bash -c 'trap "echo ended; exit 0" TERM
        touch up-$1; until (($1 < 3)) && [[ -e go ]]; do sleep 0.02; done; echo $1' - \
        >out 2>err 3>&- &
    wait_until test -e up-1 -a -e up-2 -a -e up-3 -a -e up-4

    # The signal overtakes the news that two tasks have finished, and made room for two more.
    kill -STOP $!
    touch go
    wait_until test -e up-5 -a -e up-6
    kill -TERM $!
    kill -CONT $!
    wait $! || equal $? 143

    equal "$(jq .task log | sort | xargs)" "1 2"
    equal "$(sort out | xargs)" "1 2"
    equal "$(grep -cx ended err)" 4
    has_reports "$(<err)" tasks-interrupted
}

@test "on a terminal, a line shows the progress" {
    PATIENCE_SECONDS=$PATIENCE_SECONDS python3 "$BATS_TEST_DIRNAME/job/terminal.py" \
        oob each "${LAUNCH[@]}" sh -c 'test "$1" = last || until [ -e last ]; do sleep 0.02; done
            touch "$1"; echo "did $1"' - <<'EOF'
type first\n
expect 0 done, 0 failed, 1 running\r
type last\n\x04
expect did first\r\n
EOF
}

@test "MPICH and Open MPI tasks run side by side" {
    mpicc.mpich "$TOP/examples/allreduce.c" -o mpich
    mpicc.openmpi "$TOP/examples/allreduce.c" -o openmpi

    run -0 --separate-stderr oob each -H localhost:4 -n 2 -x OMPI_MCA_mpi_yield_when_idle=1 \
        -x OMPI_MCA_btl=self,vader ./{} <<<$'mpich\nopenmpi\nmpich\nopenmpi'
    equal "$(grep -c '^world 2 hosts 1 sum 1$' <<<"$output")" 4
}

@test "the recipe for a sweep works as it is written" {
    echo "localhost:4" >hosts
    cat >simulate <<'EOF'
#!/bin/sh
[ "$1 $2" != "32 1.5" ] || [ -e mended ] || exit 1
[ "$OOB_RANK" != 1 ] || echo "size $1 at $2"
EOF
    chmod +x simulate
    sed -n '/^```sh$/,/^```$/ { /^```/!p }' "$TOP/docs/recipes/sweep.md" >recipe

    run -1 sh -e recipe
    equal "$(wc -l <results)" 11
    touch mended
    run -0 sh -e recipe
    equal "$(sort -u results | wc -l) $(wc -l <results) ${#lines[@]}" "12 12 3"
}
