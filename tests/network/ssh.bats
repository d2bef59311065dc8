# The daemon tree over real OpenSSH, between hosts made of namespaces.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/hosts

setup() {
    hosts_up 4
    hosts_sshd
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    hosts_down
}

no_process_named() {
    not on "$1" pgrep -x "$2"
}

# Starts a job whose ranks wait for ever, along the chain node1, node2, node3, node4.
start_chain() {
    start job node1 oobrun --fanout 1 -H 'node[2-4]' "$@" sh -c 'touch "$(hostname)"; exec tail -f /dev/null'
    wait_until test -e node2 -a -e node3 -a -e node4
}

all_is_clean() {
    local host

    for host in $HOSTS; do
        wait_until no_process_named "$host" 'oobd|tail|ssh' || return
    done
}

@test "a chain of logins bears scripts that print, a bare PATH, and spaces in paths" {
    printf '%s\n' 'echo Welcome' 'printf "no newline" >&2' 'PATH=/nowhere' >"$HOSTS_FOLDER/home/.bashrc"
    mkdir "my programs" "my folder"
    cp "$OOB_BUILD"/{oobrun,oobd} "my programs"
    cd "my folder"

    run -0 on node1 "../my programs/oobrun" --fanout 1 -H 'node[2-4],node1' \
        sh -c 'echo "$(hostname) $PWD"'
    equal "$(sort <<<"$output")" "$(printf "node%s $PWD\n" 1 2 3 4)"
    all_is_clean
}

@test "where hosts cannot ssh to each other, the report's remedy works" {
    drop node3 'ip saddr 10.77.1.2 tcp dport 22'

    run -125 on node1 oobrun --start-timeout 6 --fanout 1 -H node2,node3 true
    contains "$output" "the daemon on node3"
    contains "$output" "connect to host node3 port 22: Connection timed out"
    contains "$output" "--start-from-root"

    run -0 on node1 oobrun --start-from-root --fanout 1 -H node2,node3 hostname
    equal "$(sort <<<"$output" | xargs)" "node2 node3"
}

@test "ssh's own words name a closed port and an unknown host" {
    echo 'node2 port=2222' >hosts
    run -125 on node1 oobrun -f hosts true
    contains "$output" "ssh exited with status 255: ssh: connect to host node2 port 2222: Connection refused"

    run -125 on node1 oobrun -H nowhere.invalid true
    contains "$output" "Could not resolve hostname nowhere.invalid"
}

@test "a connection that is reset in mid-login is tried again, and the rank runs once" {
    on node2 nft -f - <<EOF
add table inet faults
add chain inet faults arriving { type filter hook input priority filter; }
add rule inet faults arriving tcp dport 22 tcp flags psh numgen inc mod 1000000 0 counter reject with tcp reset
EOF
    run -0 on node1 oobrun -H node2 hostname
    equal "$output" node2
    equal "$(dropped node2)" 1
}

@test "a login that wants a password fails at once, even on a terminal, and is not repeated" {
    on node2 /usr/sbin/sshd -p 2222 -o PidFile=none -o PubkeyAuthentication=no \
        -o PasswordAuthentication=yes -E "$PWD/sshd.log" 3>&-
    wait_until grep -q listening sshd.log
    echo 'node2 port=2222' >hosts

    run -125 on node1 script -qec 'oobrun -f hosts true' /dev/null </dev/null
    contains "$output" "Permission denied"
    [[ $output != *"password:"* ]]
    wait_until grep -q 'Connection closed' sshd.log
    equal "$(grep -c 'Connection closed' sshd.log)" 1
}

@test "a daemon that starts behind a firewall says that no address answered, and --ports gets through" {
    drop node1 'ip saddr 10.77.1.2 udp dport != 7000-7009'
    drop node2 'meta nfproto ipv6'

    run -125 on node1 oobrun --peer-timeout 1 -H node2 true
    contains "$output" "the daemon on node2 started, but none of the addresses of node1 answered"
    contains "$output" 10.77.1.1
    all_is_clean

    run -0 on node1 oobrun --ports 7000-7009 -H node1,node2 hostname
    equal "$(sort <<<"$output" | xargs)" "node1 node2"
}

@test "a host that is cut off is named alone, and both sides clean up" {
    start_chain --peer-timeout 3
    on switch ip link set node3-0 nomaster

    run -125 finish job
    contains "$output" "node3 stopped answering node2"
    not grep node4 <<<"$output"
    all_is_clean
}

@test "the end of an ssh connection costs nothing" {
    start job node1 oobrun --fanout 1 -H 'node[2-4]' sh -c 'touch "$(hostname)"
        until [ -e go ]; do sleep 0.1; done; hostname'
    wait_until test -e node2 -a -e node3 -a -e node4
    on node2 kill -KILL "$(on node2 pgrep -x ssh)"
    on node1 kill -KILL "$(on node1 pgrep -x ssh)"
    sleep 5 # longer than a daemon that is in doubt has to answer
    touch go

    run -0 finish job
    equal "$(sort <<<"$output" | xargs)" "node2 node3 node4"
    all_is_clean
}

@test "killing oobrun ends every daemon, though no datagram says so" {
    start_chain --peer-timeout 1000
    signal job KILL
    all_is_clean
}
