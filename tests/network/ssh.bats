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

@test "too many keys make a refused login, which is not repeated either" {
    local key

    for key in 1 2 3; do
        ssh-keygen -q -t ed25519 -N '' -f key$key
    done
    on node2 /usr/sbin/sshd -p 2222 -o PidFile=none -o MaxAuthTries=1 -o AuthorizedKeysFile=none \
        -E "$PWD/sshd.log" 3>&-
    wait_until grep -q listening sshd.log
    echo 'node2 port=2222' >hosts

    run -125 on node1 oobrun --rsh "ssh -i key1 -i key2 -i key3" -f hosts true
    contains "$output" "Too many authentication failures"
    wait_until grep -q Disconnecting sshd.log
    equal "$(grep -c Disconnecting sshd.log)" 1
}

logins_at() {
    grep -c Accepted "$HOSTS_FOLDER/$1.sshd.log" || true
}

@test "this host needs no login under its address or full name, but does with a port" {
    on node1 sh -c 'printf "10.77.1.1 node1.cluster.example\n10.77.1.3 node1.other.example\n" >>/run/hosts'

    run -0 on node1 oobrun -H 10.77.1.1,node2,node1.cluster.example,localhost,node1.other.example \
        sh -c 'echo "$(hostname):$OOB_LOCAL_RANK/$OOB_LOCAL_SIZE"'
    equal "$(sort <<<"$output" | xargs)" "node1:0/3 node1:1/3 node1:2/3 node2:0/1 node3:0/1"
    equal "$(logins_at node1)" 0

    echo 'node1 port=22' >hosts
    on node1 oobrun -f hosts true
    equal "$(logins_at node1)" 1
}

# Ends one job while another, begun later on the same host, runs on.
outlive_another_job() {
    rm -f first second go
    start first node1 oobrun "$@" -H node2 sh -c 'touch first; until [ -e second ]; do sleep 0.1; done'
    wait_until test -e first
    start second node1 oobrun "$@" -H node2 sh -c 'touch second; until [ -e go ]; do sleep 0.1; done; echo alive'
    finish first
    touch go
    finish second &>said
    equal "$(<said)" alive
}

@test "with ssh's ControlMaster, jobs neither kill nor wait for each other" {
    printf 'ControlMaster auto\nControlPath /run/master-%%h\n' >>"$HOSTS_FOLDER/ssh/ssh_config"
    printf '#!/bin/sh\nexec ssh "$@"\n' >wrapper
    chmod +x wrapper

    outlive_another_job
    outlive_another_job --rsh ./wrapper
    all_is_clean

    echo 'ControlPersist 1000' >>"$HOSTS_FOLDER/ssh/ssh_config"
    outlive_another_job
    all_is_clean
}

@test "a login script's background process is neither waited for nor ended" {
    echo 'sleep 1000 &' >"$HOSTS_FOLDER/home/.bashrc"

    run -0 --separate-stderr on node1 oobrun --timing --json --fanout 1 -H node2,node3 true
    # shellcheck disable=SC2154 # set by run
    json_holds "$stderr" '.phases_s.shutdown < 7' # ssh would be killed after 8 s
    all_is_clean
    on node3 pgrep -fx 'sleep 1000'
}

@test "a daemon behind a firewall that may not tunnel says so, and --ports gets through" {
    drop node1 'ip saddr 10.77.1.2 udp dport != 7000-7009'
    drop node2 'meta nfproto ipv6'

    run -125 on node1 oobrun --link udp --peer-timeout 1 -H node2 true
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

@test "an instance logs in once to each host, for all its jobs and copies" {
    echo text >file

    run -0 on node1 oob start --fanout 1 -H 'node[2-4]' sh -c '
        oobrun hostname && oobrun -H node3 hostname && oob copy file /run && oobrun cat /run/file'
    equal "$(sort <<<"$output" | xargs)" "node2 node3 node3 node4 text text text"
    equal "$(logins_at node2) $(logins_at node3) $(logins_at node4)" "1 1 1"
    all_is_clean
}
