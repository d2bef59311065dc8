# oobrun's standard input on its way to the ranks.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

# Prints how many bytes of "12345" each rank reads.
sizes() {
    printf 12345 | ranks "$@" 'echo "$rank $(wc -c)"' | sort | cut -d ' ' -f 2 | xargs
}

@test "input goes to rank 0, or as --stdin says, and the others read end-of-file" {
    equal "$(sizes)" "5 0 0 0"
    equal "$(sizes --stdin 3)" "0 0 0 5"
    equal "$(sizes --stdin all)" "5 5 5 5"
    equal "$(sizes --stdin none)" "0 0 0 0"
}

@test "--stdin none leaves the input for the next command" {
    equal "$(echo kept | { launch --stdin none true && cat; })" kept
}

@test "no input is consumed until a rank reads some, from a pipe, a file or a socket" {
    loop() {
        while read -r number; do launch -n 1 echo "$number"; done
        launch --stdin all true
    }

    seq 3 >numbers
    equal "$(seq 3 | loop | xargs)" "1 2 3"
    equal "$(loop <numbers | xargs)" "1 2 3"
    equal "$({ launch --stdin all sleep 0.2 && cat; } <numbers | xargs)" "1 2 3"

    run -0 python3 -c 'import socket, subprocess, sys
ours, theirs = socket.socketpair()
ours.send(b"kept")
subprocess.run(sys.argv[1:], stdin=theirs, check=True)
print(theirs.recv(9, socket.MSG_DONTWAIT).decode())' oobrun "${LAUNCH[@]}" sleep 0.2
    equal "$output" kept
}

@test "a rank that reads one line leaves the rest for the next command" {
    first_then_rest() {
        ranks --stdin 3 '! read -r line || echo "rank: $line"' && cat
    }

    seq 3 >numbers
    equal "$(seq 3 | first_then_rest | xargs)" "rank: 1 2 3"
    equal "$(first_then_rest <numbers | xargs)" "rank: 1 2 3"
}

@test "lines that come one by one are not consumed ahead of the rank either" {
    dribble() {
        for line in 1 2 3; do
            echo "$line"
            ((line == 3)) || wait_until test -e "read-$line"
        done
        touch written
    }
    two_then_rest() {
        ranks --stdin 3 'for _ in 1 2; do read -r line && touch read-$line; done; await written' && cat
    }

    equal "$(dribble | two_then_rest)" 3
}

@test "every rank gets binary input exactly, though some close it or never read" {
    head -c 5000001 /dev/urandom >bytes

    ranks --stdin all -N 2 'case $rank in
        0) ;;
        2) exec <&-; await read-3 ;;
        *) cmp - bytes && touch read-$rank ;;
        esac' <bytes
    equal "$(echo read-*)" "read-1 read-3 read-4 read-5 read-6 read-7"
}

@test "each attempt of a job that is restarted reads the input from its start" {
    local script='((rank != 3)) || case $OOB_RESTART_COUNT in
        0) read -r _; exit 1 ;;
        1) head -c 10M >/dev/null; exit 1 ;;
        *) cksum; ((OOB_RESTART_COUNT == 3)) ;;
        esac'

    seq 1600000 >numbers
    ranks --stdin 3 --max-restarts 3 "$script" <numbers >sums 2>/dev/null
    seq 1600000 | ranks --stdin 3 --max-restarts 3 "$script" >>sums 2>/dev/null
    equal "$(uniq -c sums | xargs)" "4 $(cksum <numbers)"
}

@test "a job ends without waiting for the end of its input" {
    equal "$(yes | ranks --stdin 1 'head -n 1')" y

    mkfifo silent
    launch true <>silent
}

@test "a rank can hold a conversation" {
    coproc ranks --stdin 3 'while printf "%.*s" $((rank / 3)) "?" && read -r word; do echo "$word!"; done' 3>&-
    local job=$COPROC_PID replies questions=${COPROC[1]}

    exec {replies}<&"${COPROC[0]}"
    for word in one two; do
        read -r -N 1 -t "$PATIENCE_SECONDS" prompt <&"$replies"
        equal "$prompt" "?"
        echo "$word" >&"$questions"
        read -r -t "$PATIENCE_SECONDS" reply <&"$replies"
        equal "$reply" "$word!"
    done
    exec {questions}>&-
    wait "$job"
}

@test "input that cannot be read is a failure, not an early end" {
    run -125 --separate-stderr launch cat </
    contains "$stderr" "Is a directory"
    reports input-failed
}
