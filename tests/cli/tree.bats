# Starting the daemon tree, through stand-ins for ssh that misbehave in chosen ways.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export LOG=$BATS_TEST_TMPDIR/log
}

# agent SCRIPT: makes ./agent, which runs the script and then behaves as ssh. The script has $host,
# and $log for a file.
agent() {
    printf '#!/bin/bash\nlog=%q\nhost=${*: -2:1}\n%s\nexec %q "$@"\n' \
        "$LOG" "$1" "$SUPPORT/virtual-ssh" >agent
    chmod +x agent
}

launch() {
    oobrun --rsh ./agent "$@"
}

@test "every fan-out runs each rank once, on its own host" {
    local fanout

    agent :
    for fanout in 1 2 3 11 1000; do
        run -0 launch --fanout "$fanout" -H 'n[00-10]' sh -c 'echo "$(hostname) $OOB_RANK"'
        equal "$(sort <<<"$output")" "$(for n in {0..10}; do printf 'n%02d %d\n' "$n" "$n"; done)"
    done
}

@test "each daemon starts its own children, unless the root is to start all" {
    agent 'echo "$host<$(hostname)" >>"$log"'

    launch --fanout 2 -H a,b,c,d,e,f true
    equal "$(sort "$LOG" | xargs)" "a<$HOSTNAME b<a c<a d<$HOSTNAME e<d f<d"

    rm "$LOG"
    run -0 launch --start-from-root --fanout 2 -H a,b,c,d,e,f hostname
    equal "$(sort <<<"$output" | xargs)" "a b c d e f"
    equal "$(cut -d '<' -f 2 "$LOG" | uniq -c | xargs)" "6 $HOSTNAME"
}

@test "this host needs no remote shell, wherever it stands in the tree" {
    agent 'echo "$host" >>"$log"'
    run -0 launch --fanout 1 -H a,localhost,b hostname
    equal "$(sort <<<"$output")" "$(printf '%s\n' a b "$HOSTNAME" | sort)"
    equal "$(sort "$LOG" | xargs)" "a b"
}

@test "the remote shell gets port, user, host and one command; the job and the key are not in them" {
    agent 'printf "[%s]" "$@" >"$log"; env >"$log.env"; read -r ticket; echo "$ticket" >"$log.ticket"
           exec < <(echo "$ticket"; exec cat)'
    echo 'alice@a port=2222' >hosts

    launch -f hosts -x SECRET=hush true private-argument
    equal "$(<"$LOG")" "[-p][2222][-l][alice][a][exec '$OOB_BUILD/oobd']"
    not grep -e hush -e private-argument "$LOG.ticket"
    not grep -F "$(jq -er .key "$LOG.ticket")" "$LOG.env"
}

@test "--rsh takes a command with options, and paths may hold spaces and quotes" {
    local folder="$PWD/it's a \"fol\\der\" \$HOME !"

    agent :
    mkdir "$folder"
    cp agent "$OOB_BUILD"/{oobrun,oobd} "$folder"

    run -0 "$folder/oobrun" --rsh "$folder/agent" --fanout 1 -H a,b hostname
    equal "$(sort <<<"$output" | xargs)" "a b"

    run -0 oobrun --rsh "virtual-ssh -o 'two words'" --fanout 1 -H a,b hostname
    equal "$(sort <<<"$output" | xargs)" "a b"

    run -125 oobrun --rsh 'ssh "open' -H a true
    contains "$output" rsh-unreadable
}

@test "no more starts are under way than the window allows" {
    agent 'mkdir "$log.$host"; ls -d "$log".* | wc -l >>"$log"; sleep 0.1; rmdir "$log.$host"'
    launch --start-window 2 -H 'n[1-8]' true
    equal "$(wc -l <"$LOG")" 8
    (($(sort -n "$LOG" | tail -n 1) <= 2))
}

@test "ranks run while other hosts are still starting" {
    agent 'while [[ $host == slow && ! -e $log ]]; do sleep 0.05; done'
    launch -H slow,quick touch "$LOG"
}

@test "a dropped connection is tried once more, and only once" {
    agent 'echo "$host" >>"$log"
           [[ $host == good && $(grep -c good "$log") == 2 ]] || { echo reset by peer >&2; exit 255; }'

    run -0 launch -H good hostname
    equal "$output" good

    run -125 launch -H bad hostname
    contains "$output" "cannot start the daemon on bad"
    contains "$output" "agent exited with status 255: reset by peer"
    equal "$(grep -c bad "$LOG")" 2
}

@test "the daemon of a dropped connection is turned away, so no rank runs twice" {
    # The second connection first runs the first one's daemon to its end, with the lifeline open.
    agent 'if [[ ! -e $log ]]; then head -n 1 >"$log"; exit 255; fi
           exec 5< <(cat "$log"; exec sleep 1000)
           "'"$SUPPORT"'/virtual-ssh" "$@" <&5 2>"$log.refused"
           kill $!'

    launch -H a sh -c 'echo ran >>"$0"' "$PWD/runs"
    equal "$(<runs)" ran
    contains "$(<"$LOG.refused")" "it closed the connection"
}

@test "a failure deep in the tree names the host and who tried, and no other" {
    agent '[[ $host != n2 ]] || { printf "no \033[31mroute\n" >&2; exit 1; }'
    run -125 launch --fanout 1 -H 'n[1-4]' sleep 1000
    contains "$output" "cannot start the daemon on n2"
    contains "$output" "from n1"
    not grep -e n3 -e "n\[" <<<"$output"
    [[ $output != *$'\033'* ]]
}

@test "the same failure on many hosts is one report, with a command that can be pasted" {
    run -125 oobrun --rsh false -H 'n[1-9]' true
    contains "$output" "cannot start the daemon on n[1-9]"
    grep '`ssh n[1-9] true`' <<<"$output"
}

@test "oobrun raises its soft limit on descriptors for many starts, and names a hard one" {
    local job=(oobrun --launcher fork --start-from-root -H 'n[1-40]' hostname)

    run -0 prlimit --nofile=64: "${job[@]}"
    equal "${#lines[@]}" 40

    run -125 prlimit --nofile=64:64 "${job[@]}"
    contains "$output" "Too many open files"
    contains "$output" daemon-no-resources
}

@test "a warning from daemons that have not joined yet is shown once, and the job runs" {
    local option

    agent 'exec < <(sed -u "s/\"link\":\"udp\"/\"link\":\"auto\",\"device\":\"absent0\"/")'
    for option in --fanout=2 --start-from-root; do
        run -0 launch --link udp --fanout 2 "$option" -H 'n[1-5]' true
        equal "$(grep -c 'oob-info --explain rdma-' <<<"$output")" 1
    done
}

@test "a missing oobd or remote shell is named" {
    agent :
    run -125 launch --daemon /nowhere/oobd -H a true
    contains "$output" "cannot run oobd on a"
    contains "$output" /nowhere/oobd

    run -125 oobrun --launcher fork --daemon /nowhere/oobd -H a true
    contains "$output" "cannot run oobd on a"

    run -125 oobrun --rsh /nowhere/ssh -H a true
    contains "$output" "cannot run /nowhere/ssh: No such file"
}

@test "a daemon of another version is named with both versions" {
    agent 'exec < <(sed -u "s/\"version\":\"[^\"]*\"/\"version\":\"99.0\"/")'
    run -125 launch -H a true
    contains "$output" "oobd on a is version"
    contains "$output" daemon-version
}

@test "a daemon that has no usable link says why" {
    agent 'exec < <(sed -u "s/\"iface\":\"lo\"/\"iface\":\"absent0\"/")'
    run -125 launch -H a true
    has_reports "$output" daemon-no-link
    contains "$output" absent0
}

@test "a daemon that falls silent is one report, with the route that was in use" {
    run -125 oobrun --launcher fork --peer-timeout 2 -H a sh -c 'kill -STOP $(ps -o ppid= $PPID); sleep 1000'
    has_reports "$output" host-cut-off
    contains "$output" "udp on lo"
}

@test "a job that is suspended while it starts outlasts the peer time-out" {
    local job

    agent 'touch "$log"; until [[ -e $log.stopped ]]; do sleep 0.05; done'
    oobrun --rsh ./agent --peer-timeout 2 -H a \
        sh -c 'until [ -e go ]; do sleep 0.05; done; hostname' >out 2>&1 3>&- &
    job=$!
    wait_until test -e "$LOG"

    kill -TSTP $job
    wait_until grep -q '^State:.T' /proc/$job/status
    touch "$LOG.stopped"
    wait_until pgrep -x oobd
    sleep 3
    kill -CONT $job
    touch go

    wait $job || fail "$(<out)"
    equal "$(<out)" a
}

@test "a small OOB_MAX_MESSAGE is for the ranks, and leaves the tree alone" {
    OOB_MAX_MESSAGE=1K oobrun --launcher fork -H a sh -c 'echo $OOB_MAX_MESSAGE; seq 100000' >out
    cmp out <(echo 1K; seq 100000)
}

@test "an option of liboob's that is not text is refused by name" {
    run -125 oobrun --iface $'lo,\xff' true
    contains "$output" '"lo,\xff" is not a valid value for iface'
    OOB_DEVICE=$'\xff' run -125 oobrun true
    contains "$output" "not a valid value for device"
}

@test "a folder in PATH is not taken for the remote shell of the same name" {
    mkdir virtual-ssh
    PATH=$PWD:$PATH run -0 oobrun --rsh virtual-ssh -H a hostname
    equal "$output" a
}

@test "a start that hangs is given up in time, and its remote shell is ended" {
    agent 'echo $$ >"$log"; echo waiting for the file server >&2; trap "" TERM; exec sleep 1000'
    run -125 launch --start-timeout 1 -H a true
    contains "$output" "the daemon on a did not start in time"
    contains "$output" "waiting for the file server"
    not kill -0 "$(<"$LOG")"
}

@test "oobd without a ticket explains itself" {
    run -125 oobd </dev/null
    contains "$output" daemon-no-ticket

    agent 'exec </dev/null'
    run -125 launch -H a true
    contains "$output" "must pass its standard input on"
    has_reports "$output" daemon-start-failed
}

listening_addresses() {
    ip link add outer type veth peer inner
    ip address add 10.77.0.1/24 dev outer
    ip link set outer up
    ip link set inner up
    env -u OOB_IFACE oobrun "$@" ss -Hunl | awk '{ print $4 }' | sed 's/:[0-9]*$//' | sort -u
}

@test "a job that stays on this machine listens on loopback only" {
    local link

    export -f listening_addresses
    for link in "" UDP Auto; do
        OOB_LINK=$link run -0 isolated listening_addresses -n 1
        contains "$output" 127.0.0.1
        not grep -v -e '^127\.0\.0\.1' -e '^\[::1\]' <<<"$output"
    done

    run -0 isolated listening_addresses --launcher fork -H a,b
    not grep -v -e '^127\.0\.0\.1' -e '^\[::1\]' <<<"$output"
}

@test "--timing accounts for the whole run, as a table or as JSON" {
    run -0 --separate-stderr oobrun --launcher fork -H a,b --timing --json sleep 0.2
    equal "$output" ""
    # shellcheck disable=SC2154 # set by run
    json_holds "$stderr" '(.phases_s | keys) == ["daemons", "plan", "run", "shutdown", "spawn"]
        and .total_s >= 0.2 and ((.phases_s | add) - .total_s | fabs) < 0.001
        and .counters.messages_received >= 2'

    run -0 oobrun --launcher fork -H a,b --timing true
    contains "$output" "every daemon joined"
    grep -E '^oobrun sent [1-9][0-9]* bytes, 0 without a copy' <<<"$output"
}

@test "a slow start shows its progress on a terminal, and nowhere else" {
    agent 'until [[ $host != slow ]] || grep -qs "2 of 3" "$log"; do sleep 0.05; done'
    script -qefc 'oobrun --rsh ./agent --fanout 1 -H a,b,slow true' "$LOG" </dev/null
    grep -qF $'2 of 3 hosts started' "$LOG"
    grep -qF $' s)\r\033[K' "$LOG"

    agent 'sleep 1.5'
    run -0 launch -H a true
    equal "$output" ""
}

@test "a user with no passwd entry and no HOME runs a job, with PMIx too" {
    local folder

    folder=$(mktemp -d /tmp/oob-test.XXXXXX)
    cp "$OOB_BUILD"/{oobrun,oobd} "$folder"
    chmod 755 "$folder"
    not getent passwd 54321

    run env --chdir "$folder" -u HOME -u TMPDIR -u XDG_RUNTIME_DIR \
        setpriv --reuid 54321 --regid 54321 --clear-groups \
        ./oobrun --launcher fork -H a,b sh -c 'echo "$(id -u) $PMIX_RANK"'
    rm -r "$folder"
    equal "$status $(sort <<<"$output" | xargs)" "0 54321 0 54321 1"
}
