# Runs the `stream` program of tests/network/stream from node1 to node2, under hosts.bash or
# guests.bash, while a test does things to the network.

# stream_start [VARIABLE=VALUE]...: the variables go to both sides. STREAM_TO, if set, is used in
# place of the receiver's address. Both run as an ordinary user with stock limits.
stream_start() {
    local address

    start receiver node2 env "$@" as-user stream receive
    address=$(first_line receiver)
    start sender node1 env "$@" as-user stream send "${STREAM_TO:-$address}"
}

# Whether the reports from line $1 on end with a run that meets the condition $2, and in which more
# messages were acknowledged than are ever in flight, so all sizes among them.
has_flowed() {
    local reports=$BATS_TEST_TMPDIR/sender.out

    head -n "$(wc -l <"$reports")" "$reports" | tail -n "+$1" | jq -es "
        reduce .[] as \$report ([]; if \$report | $2 then . + [\$report.acknowledged] else [] end)
        | length > 0 and last - first >= 40" >/dev/null
}

has_flowed_or_ended() {
    [[ -e $BATS_TEST_TMPDIR/sender.status ]] || has_flowed "$@"
}

# stream_flows CONDITION: waits until messages get through on a route that meets jq's condition,
# such as '.link == "ud"'.
stream_flows() {
    local next=$(($(wc -l <"$BATS_TEST_TMPDIR/sender.out") + 1))

    wait_until has_flowed_or_ended "$next" "$1" || return
    [[ ! -e $BATS_TEST_TMPDIR/sender.status ]] || fail "the sender has given up"
}

is_filling() {
    on node2 nft -f - <<EOF || return
add table inet sizes
delete table inet sizes
add table inet sizes
add chain inet sizes arriving { type filter hook input priority filter; }
add rule inet sizes arriving meta length > $(($1 * 9 / 10)) counter accept
add rule inet sizes arriving counter
EOF
    stream_flows true &&
        on node2 nft -j list table inet sizes |
        jq -e '[.. | .counter?.packets? // empty] | first > last' >/dev/null
}

# stream_fills BYTES: waits until messages get through, and mostly in IP packets of nearly this size.
stream_fills() {
    wait_until is_filling "$1"
}

has_stalled() {
    grep '}$' "$BATS_TEST_TMPDIR/sender.out" | tail -n 10 |
        jq -es 'length == 10 and first.acknowledged == last.acknowledged' >/dev/null
}

# Waits until nothing has been acknowledged for ten reports, which is half a second.
stream_stalls() {
    wait_until has_stalled
}

# stream_outlasts_flaps HOST...: takes each host's eth0 down in turn, until the stream stalls.
stream_outlasts_flaps() {
    local host

    for host; do
        on "$host" ip link set eth0 down
        stream_stalls
        on "$host" ip link set eth0 up
        stream_flows true
    done
}

# The sender's latest report.
stream_report() {
    grep '}$' "$BATS_TEST_TMPDIR/sender.out" | tail -n 1
}

# stream_crowd SENDERS COUNT BUDGET [VARIABLE=VALUE]...: that many processes send COUNT messages
# each to one slow receiver. Checks that all arrive and that no sender starves, and prints the
# receiver's summary.
stream_crowd() {
    local senders=$1 count=$2 summary

    start receiver node2 env "${@:4}" OOB_RECEIVE_BUDGET="$3" as-user stream receive "$senders" 2000
    # shellcheck disable=SC2016 # for the host's shell
    on node1 env "${@:4}" as-user sh -c 'seq "$0" | xargs -P "$0" -I {} stream send "$1" "$2" >/dev/null' \
        "$senders" "$(first_line receiver)" "$count" || return
    summary=$(finish receiver) || return
    json_holds "${summary##*$'\n'}" \
        ".messages == $senders * $count and .fewest_at_first_end >= $count / 3" || return
    echo "${summary##*$'\n'}"
}

# Ends the stream, and checks that what was sent is what arrived.
stream_end() {
    local summary

    signal sender USR1
    finish sender >/dev/null
    summary=$(finish receiver)
    json_holds "${summary##*$'\n'}" ".messages == $(stream_report | jq .acknowledged)"
}
