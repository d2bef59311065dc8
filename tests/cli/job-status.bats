# What ranks start with, and the status and report that a job ends with.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

@test "a healthy job returns 0 and prints nothing of its own" {
    run -0 --separate-stderr ranks 'echo "$rank $HOSTNAME"; echo "error $rank" >&2'
    equal "$(sort <<<"$output" | xargs)" "0 a 1 b 2 c 3 d"
    equal "$(sort <<<"$stderr" | xargs)" "error 0 error 1 error 2 error 3"
}

@test "arguments, environment and folder reach the ranks byte for byte" {
    local words=('' 'two  words' $'new\nline' '$(touch ran)' "'\"\\" $'\xff\xfe' '*' -n)

    mkdir $'odd \xe9 folder' && cd $'odd \xe9 folder'
    ODD=$'a=b\n\xff `id`' launch bash -c 'printf "%s\0" "$@" "$ODD" "$PWD" >seen-$PMI_RANK' - "${words[@]}"
    for rank in 0 1 2 3; do
        printf '%s\0' "${words[@]}" $'a=b\n\xff `id`' "$PWD" | cmp - "seen-$rank"
    done
}

@test "a host that lacks our folder uses the home folder, and says so once" {
    printf '#!/bin/sh\nrm -rf %q; exec virtual-ssh "$@"\n' "$PWD/here" >rsh
    chmod +x rsh
    mkdir here home
    cd here

    HOME=$BATS_TEST_TMPDIR/home run -0 --separate-stderr launch --rsh "$BATS_TEST_TMPDIR/rsh" pwd
    equal "$(uniq <<<"$output")" "$BATS_TEST_TMPDIR/home"
    reports folder-replaced
}

@test "a rank's own status is the job's, with one report on rank, host, program and cause" {
    for code in 1 255; do
        run "-$code" --separate-stderr ranks "((rank != 3)) || exit $code"
        contains "$stderr" "oobrun: rank 3 on d exited with status $code"
        contains "$stderr" "The program is bash."
        reports rank-exited
    done
}

@test "a rank that dies of a signal gives 128 plus its number" {
    run -139 --separate-stderr ranks 'ulimit -c 0; ((rank != 1)) || kill -SEGV $$'
    contains "$stderr" "rank 1 on b died of signal 11 (Segmentation fault)"
    reports rank-killed
}

@test "the first failure decides, never a rank that was then ended" {
    for _ in 1 2 3; do
        rm -f up-*
        run -7 --separate-stderr ranks --grace 0.1 '
            case $rank in 0) trap "exit 3" TERM ;; 1) trap "" TERM ;; esac
            touch up-$rank
            if ((rank == 3)); then await up-0; await up-1; await up-2; exit 7; fi
            await never 2>/dev/null'
        contains "$stderr" "rank 3 on d exited with status 7"
        reports rank-exited
    done
}

@test "a rank that exits is the cause, not another's abort that is heard first" {
    run -3 --separate-stderr ranks '
        case $rank in
        0) await up-3; echo "cmd=abort exitcode=15" >&$PMI_FD; touch aborted; exit 15 ;;
        3) touch up-3; until [[ -e aborted ]]; do :; done; exit 3 ;;
        esac'
    contains "$stderr" "rank 3 on d exited with status 3"
    reports rank-exited
}

@test "-print-all-exitcodes shows each rank's status by host" {
    run -2 --separate-stderr ranks -n 5 --keep-going -print-all-exitcodes 'exit $((rank % 2 * 2))'
    contains "$stderr" "Exit codes: [a] 0,0 [b] 2 [c] 0 [d] 2"
}

@test "a program that is missing gives 127, and one that cannot be run 126" {
    printf '#!/bin/sh\r\ntrue\r\n' >crlf
    printf '\177ELF\0nonsense' >foreign
    chmod +x crlf foreign
    touch plain

    for program in no-such-program ./no/such ./crlf; do
        run -127 --separate-stderr launch "$program"
        contains "$stderr" "cannot find $program on a,b,c,d, for ranks 0-3"
        reports program-not-found
    done
    for program in ./plain plain ./foreign /tmp; do
        run -126 --separate-stderr launch "$program"
        contains "$stderr" "cannot run $program on a,b,c,d, for ranks 0-3"
        reports program-not-runnable
    done

    run -127 --separate-stderr launch --preload-binary ./absent
    reports program-not-preloadable
}

@test "a script with no #! line runs under sh" {
    echo 'echo "$OOB_RANK<$1>"' >bare
    chmod +x bare

    run -0 launch bare 'a b'
    equal "$(sort <<<"$output" | xargs)" "0<a b> 1<a b> 2<a b> 3<a b>"
}

@test "a folder that cannot be entered gives 125, and a wrong command line 2" {
    run -125 --separate-stderr launch -wdir /no/such/folder true
    contains "$stderr" "cannot enter the folder /no/such/folder on a,b,c,d"
    reports folder-unusable

    run -2 launch --stdin 4 true
    run -2 --separate-stderr oobd --port 1
    reports daemon-by-hand
}

@test "the same fault on many hosts is one report with a folded list" {
    # shellcheck disable=SC2034 # for launch
    LAUNCH=(--launcher fork --fanout 4 -H 'n[01-40]' -N 2 --pmi none)

    run -127 --separate-stderr launch no-such-program
    contains "$stderr" "cannot find no-such-program on n[01-40], for ranks 0-79"
    reports program-not-found
}

@test "--timeout gives 124 and keeps the output so far" {
    run -124 --separate-stderr ranks --timeout 1 'trap "exit 0" TERM; await never 2>/dev/null'
    contains "$stderr" "ended after 1 s"
    reports job-timed-out

    run -0 ranks --timeout 60 true
}

@test "--keep-going lets the others finish, and lists each failure with its hosts" {
    run -5 --separate-stderr ranks --keep-going '
        case $rank in
        1) touch failing; exit 5 ;;
        *) await failing; sleep 1 ;;& # longer than they would otherwise be left alone
        0) echo finished ;;
        2) exit 5 ;;
        3) kill -KILL $$ ;;
        esac'
    equal "$output" finished
    contains "$stderr" "ranks 1-2 on b,c exited with status 5"
    contains "$stderr" "rank 3 on d died of signal 9"
    reports rank-exited rank-killed
}

@test "a program's name cannot steer the terminal from within a report" {
    run -127 --separate-stderr launch $'\e[2Jgone'
    contains "$stderr" 'cannot find \x1b[2Jgone'
}

@test "a host with nowhere to keep temporary files says so" {
    touch file
    TMPDIR=/nowhere run -125 --separate-stderr unshare --mount sh -c \
        'mount --bind /tmp /tmp && mount -o remount,bind,ro /tmp && oobrun --preload file true'
    contains "$stderr" "/tmp: Read-only file system"
    reports no-temporary-folder
}
