# What tests can do alike on the namespaces of hosts.bash and the guests of guests.bash.
#
# Each of those supplies `on HOST COMMAND...`, which runs a program as root on node1, node2...,
# in the current folder and with standard input, output and status passed through. A host has
#
#   eth0   10.77.1.N/24, MTU 9000; the name nodeN leads here
#   eth1   down, until second_network gives it 10.77.2.N/24
#
# and shares the test's temporary folders. HOSTS lists the names.

# shellcheck source=common.bash
source "${BASH_SOURCE[0]%/*}/common.bash"

# on_all COMMAND...
on_all() {
    local host

    for host in $HOSTS; do
        on "$host" "$@" || return
    done
}

second_network() {
    local host

    for host in $HOSTS; do
        on "$host" ip -batch - <<EOF || return
address add 10.77.2.${host#node}/24 dev eth1
link set eth1 up
EOF
    done
}

# Gives every host a working bridge with the same address, as Docker does.
add_docker0() {
    local host

    for host in $HOSTS; do
        on "$host" ip -batch - <<EOF || return
link add docker0 up type bridge
link add inside up master docker0 type veth peer container
link set container up
address add 172.17.0.1/16 dev docker0
EOF
    done
}

# drop HOST MATCH: silently drops the arriving packets that an nftables match describes, such as
# 'iifname eth0' or 'udp dport 4791', until `undrop HOST`.
drop() {
    on "$1" nft -f - <<EOF
add table inet faults
add chain inet faults arriving { type filter hook prerouting priority raw; }
add rule inet faults arriving $2 counter drop
EOF
}

# A virtual wire carries a train of datagrams as one packet, past any MTU, unless this is called.
cut_trains() {
    on_all ip link set eth0 gso_max_segs 1
}

# lose PERCENT: every host drops that share of what arrives on eth0, packet by packet.
lose() {
    local host

    cut_trains
    for host in $HOSTS; do
        drop "$host" "iifname eth0 numgen random mod 100 < $1" || return
    done
}

# How many packets `drop` has taken on a host.
dropped() {
    on "$1" nft -j list table inet faults | jq '[.. | .counter?.packets? // empty] | add'
}

undrop() {
    on "$1" nft delete table inet faults
}

# start NAME HOST COMMAND...: runs a program in the background, until the test ends at the latest.
# Its output goes to NAME.out and NAME.err in $BATS_TEST_TMPDIR.
start() {
    local files=$BATS_TEST_TMPDIR/$1 host=$2

    echo "$host" >"$files.host"
    rm -f "$files".{pid,status,out,err}
    {
        local status=0

        # shellcheck disable=SC2016 # for the inner shell
        on "$host" sh -c 'echo $$ >"$0"; exec "$@"' "$files.pid" "${@:3}" || status=$?
        echo $status >"$files.status"
    } <"${START_INPUT:-/dev/null}" >"$files.out" 2>"$files.err" 3>&- &
    wait_until test -s "$files.pid"
}

# signal NAME SIGNAL
signal() {
    on "$(<"$BATS_TEST_TMPDIR/$1.host")" kill -s "$2" "$(<"$BATS_TEST_TMPDIR/$1.pid")"
}

# finish NAME: waits for the program's end, prints its output, and returns its status.
finish() {
    local files=$BATS_TEST_TMPDIR/$1

    wait_until test -s "$files.status" || return
    cat "$files.out"
    cat "$files.err" >&2
    return "$(<"$files.status")"
}

has_line() {
    read -r _ <"$1"
}

# first_line NAME: waits for a program's first line of output, and prints it.
first_line() {
    wait_until has_line "$BATS_TEST_TMPDIR/$1.out" || return
    head -n 1 "$BATS_TEST_TMPDIR/$1.out"
}

# Shows the end of what the started programs wrote, which bats prints if the test has failed.
show_started() {
    find "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}" -maxdepth 1 -size +0 \
        \( -name '*.out' -o -name '*.err' \) -exec tail -v -n 20 {} +
}
