# A person at a terminal: prompts, and --pty.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

# at_terminal COMMAND... <STEPS
at_terminal() {
    PATIENCE_SECONDS=$PATIENCE_SECONDS python3 "$BATS_TEST_DIRNAME/job/terminal.py" "$@"
}

@test "a prompt shows through a pipe, and once it is answered holds no other rank's line back" {
    cat >rank.sh <<'EOF'
((OOB_RANK != 0)) || { printf 'name? '; read -r _; touch answered; read -r _; }
((OOB_RANK != 3)) || { until [[ -e answered ]]; do sleep 0.02; done; echo working; }
EOF
    at_terminal sh -c '"$@" | cat' - oobrun "${LAUNCH[@]}" bash rank.sh <<'EOF'
expect name?
type me\n
expect working
type done\n
EOF
}

@test "--pty gives a rank the terminal's size, its changes, and single keys, Ctrl-C among them" {
    cat >rank.sh <<'EOF'
((OOB_RANK != 0)) || { until [[ -e interrupted ]]; do sleep 0.02; done; seq 2; }
((OOB_RANK == 3)) || exit 0
stty size </dev/tty >&2
read -r -s -n 1 -p 'key? ' key
trap 'stty size' WINCH
trap 'touch interrupted' INT
echo "got $key"
until [[ -e interrupted ]]; do sleep 0.02; done
read -r status
exit "$status"
EOF
    run -7 at_terminal oobrun "${LAUNCH[@]}" --pty --stdin 3 bash rank.sh <<'EOF'
expect 30 100\r\nkey?
type x
expect got x\r\n
resize 40 120
expect 40 120
type \x03
expect 1\r\n2\r\n
type 87\x7f\x7f7\r
expect exited with status 7\r\n
EOF
}

@test "with --pty, input from a pipe is not echoed, and ends" {
    equal "$(printf 'one\ntwo' | launch -n 1 --pty sh -c 'test -t 0 && stty size && cat')" $'24 80\none\ntwo'

    run -2 --separate-stderr launch --pty --stdin all true
    reports option-value-invalid
}

@test "with --pty, the end of the input reaches every reader, and a line editor too" {
    equal "$(echo one | launch -n 1 --pty sh -c 'cat; cat; echo two')" $'one\ntwo'
    run -7 launch -n 1 --pty env HISTFILE=/dev/null bash --norc <<<'(exit 7)'
}
