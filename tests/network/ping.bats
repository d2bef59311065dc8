# oob-ping between hosts with sick networks.

load ../support/hosts

setup() {
    hosts_up 4
}

teardown() {
    hosts_down
}

serve() {
    start server node2 oob-ping --serve
    address=$(first_line server)
}

# diagnoses TOPIC ARGUMENT...: a client gives just that report.
diagnoses() {
    run -1 on node1 oob-ping "${@:2}"
    has_reports "$output" "$1"
}

# A second network for the launcher, so that the first can be made sick.
check_fabric() {
    hosts_sshd
    second_network
    on node1 oobrun --iface eth1 -H node1,node2,node3,node4 "$OOB_BUILD/oob-ping" --iface eth0 "$@"
}

@test "a name or an IP address is enough, with the default port or another" {
    serve
    start other node3 oob-ping --serve --port 7500
    first_line other

    on node1 oob-ping -c 1 node2
    on node1 oob-ping -c 1 10.77.1.2
    on node1 oob-ping -c 1 node3:7500
    on node1 oob-ping -c 1 --port 7500 node3
    on node2 oob-ping -c 1 ::1
}

@test "a firewall, an unknown name and a killed server are each explained" {
    serve
    drop node2 'iifname eth0 udp dport 7470'
    run -1 on node1 oob-ping node2
    has_reports "$output" ping-ignored
    contains "$output" "a firewall drops just that port"

    drop node2 'iifname eth0 meta l4proto udp'
    run -1 on node1 oob-ping -W 2 node2
    has_reports "$output" ping-no-answer
    contains "$output" "udp to 10.77.1.2:7470: silent"
    undrop node2

    run -2 on node1 oob-ping no-such-host.invalid
    contains "$output" no-such-host.invalid
    contains "$output" "--explain host-unknown"

    start client node1 oob-ping -i 0.1 -W 3 node2
    wait_until grep -q seq=1 "$BATS_TEST_TMPDIR/client.out"
    signal server KILL
    run -1 finish client
    contains "$output" "--explain peer-silent"
}

@test "an address to which this host has no route is called down, with the reason" {
    run -1 on node1 oob-ping -W 0.3 10.77.9.9
    contains "$output" "udp to 10.77.9.9:7470: down (Network is unreachable)"
    has_reports "$output" ping-not-sent
}

# The clients have no -W and would wait for 10 s, which takes some 40 hellos on each address.
@test "no server, a dead host and another key are told apart without waiting out the time-out" {
    local name

    on node1 ip address add fd77::1/64 dev eth0
    on node3 ip address add fd77::3/64 dev eth0
    on node4 ip link set eth0 down
    serve

    start ping-no-server node1 oob-ping --json node3
    start ping-no-server.6 node1 oob-ping --json fd77::3
    start ping-host-down node1 oob-ping --json node4
    start ping-host-down.6 node1 oob-ping --json fd77::4
    start ping-ignored node1 env XDG_CONFIG_HOME="$BATS_TEST_TMPDIR" oob-ping --json node2
    for name in ping-{no-server,host-down}{,.6} ping-ignored; do
        run -1 --separate-stderr finish "$name"
        # shellcheck disable=SC2154 # set by run
        has_reports "$stderr" "${name%.6}"
        json_holds "$output" '.counters.packets_sent < 35'
    done
    contains "$stderr" "oob/key, and was made just now"
}

@test "a full address and --routes get the same diagnosis, and a bridge on both hosts misleads neither" {
    add_docker0
    serve
    signal server KILL
    diagnoses ping-no-server "$address"
    contains "$output" "HOST:PORT also finds the next"
    diagnoses ping-no-server --routes node2

    on node2 ip link set eth0 down
    on node1 ip neighbour flush all
    diagnoses ping-host-down "$address"
}

@test "a host whose every ICMP error goes to a hello is still found to have no server" {
    # Knocks, which hold one byte, are dropped until no hello has come for half a second.
    on node2 nft 'add table inet walls
        add set inet walls askers { type ipv4_addr; flags dynamic, timeout; timeout 500ms; }
        add chain inet walls in { type filter hook input priority filter; }
        add rule inet walls in udp length > 9 update @askers { ip saddr }
        add rule inet walls in udp length 9 ip saddr @askers drop'
    diagnoses ping-no-server --routes node2
}

@test "a firewall that rejects is named, at either end" {
    serve
    on node2 nft 'add table inet walls
        add chain inet walls in { type filter hook input priority filter; }
        add rule inet walls in udp dport 7470 reject with icmpx admin-prohibited'
    diagnoses ping-prohibited node2

    on node1 nft 'add table inet walls
        add chain inet walls out { type filter hook output priority filter; }
        add rule inet walls out udp dport 7470 drop'
    diagnoses ping-not-sent -W 2 node2
    contains "$output" "this host's firewall"
}

@test "with -W, a client waits for a server that starts late" {
    drop node2 'udp dport 7470'
    has_tried_long() { (($(dropped node2) > 80)); } # hellos and knocks: over 3 s

    start client node1 oob-ping -c 1 -W "$PATIENCE_SECONDS" node2
    wait_until has_tried_long
    serve
    undrop node2
    run -0 finish client
}

@test "the summary tells when the path takes smaller packets than both ends allow" {
    serve
    run -0 on node1 oob-ping -c 2 -i 0 -s 64K node2
    [[ $output != *"carries only"* ]]

    drop node2 'iifname eth0 meta length > 1500'
    run -0 on node1 oob-ping -c 2 -i 0 -s 64K node2
    [[ $output =~ "payload 8972, but the path carries only "([0-9]+) ]]
    ((BASH_REMATCH[1] <= 1472))
}

@test "loss shows as retransmits" {
    serve
    lose 10
    run -0 on node1 oob-ping -c 30 -i 0 -s 64K node2
    contains "$output" "30 sent, 30 received"
    contains "$output" " retransmits="
}

@test "--routes tells a working route from a silent one, and finds a narrow path" {
    second_network
    serve
    drop node2 'iifname eth0'
    drop node2 'iifname eth1 meta length > 1500'

    json_holds "$(on node1 oob-ping --routes --json "$address")" '
        any(.routes[]; .device == "eth0" and .state != "working")
        and any(.routes[]; .device == "eth1" and .state == "working"
                           and .carried <= 1500 and .mtu > 8000)'
    run -0 on node1 oob-ping --routes -W 2 "$address"
    contains "$output" "carries only"
}

@test "under oobrun it tests every pair, with no key file" {
    run -0 check_fabric
    contains "$output" "4 ranks, 12 of 12 pairs tested, 0 over UD and 12 over UDP"
    contains "$output" "0 unreachable"
    equal "$(grep -cE '^ +[0-3] node[1-4] .* - ' <<<"$output")" 8
}

# recipe LANGUAGE NUMBER: that block of the manual's page.
recipe() {
    awk -v start="\`\`\`$1" -v wanted="$2" \
        '/^```/ { inside = $0 == start && ++count == wanted; next } inside' "$TOP/docs/recipes/fabric.md"
}

@test "the fabric recipe names the host that is cut off, and pings it once it is mended" {
    cd "$BATS_TEST_TMPDIR"
    hosts_sshd
    echo "PATH=$OOB_BUILD:\$PATH" >"$HOSTS_FOLDER/home/.bashrc"
    printf 'node%s\n' 1 2 3 4 >hosts
    drop node3 'iifname eth0 meta l4proto udp'

    run -1 on node1 bash -ec "$(recipe sh 1)"
    equal "$(grep -E 'pairs tested|unreachable [a-z]*:' <<<"$output")" "$(recipe text 1)"

    undrop node3
    run -0 on node1 env -u XDG_CONFIG_HOME HOME="$HOSTS_FOLDER/home" bash -ec "$(recipe sh 2)"
    contains "$output" "3 sent, 3 received"
}

@test "under oobrun, hosts that are down are named, and the others still give a matrix" {
    hosts_sshd
    on node2 ip link set eth0 down

    run -125 --separate-stderr on node1 oobrun -N 1 --fanout 1 -H 'node[1-4]' "$OOB_BUILD/oob-ping"
    has_reports "$stderr" daemon-start-failed check-goes-on
    contains "$stderr" "cannot start the daemon on node2"
    contains "$output" "3 ranks, 6 of 6 pairs tested"
    equal "$(grep -cE '^ +[0-2] node[134] .* - ' <<<"$output")" 6
}

@test "under oobrun a host whose port is down says so, and the others are tested" {
    local host

    hosts_sshd
    second_network
    for host in node1 node3; do
        on $host ip link set eth1 down
    done

    run -2 on node1 oobrun -H 'node[1-4]' "$OOB_BUILD/oob-ping" --iface eth1
    contains "$output" 'picks no usable address on node3'
    contains "$output" "10 unreachable"
    equal "$(grep -oP 'unreachable host: \K\w+' <<<"$output" | xargs)" "node1 node3"
}

@test "under oobrun it names the lossy host" {
    on_all ip link set eth0 gso_max_segs 1
    drop node4 'iifname eth0 numgen random mod 100 < 15'
    json_holds "$(check_fabric --json)" '.ranks[3] == {rank: 3, host: "node4", health: "lossy"}'
}

@test "under oobrun it names the slow host" {
    on node2 tc qdisc add dev eth0 root tbf rate 20mbit burst 20k limit 20m
    json_holds "$(check_fabric --json -c 3)" '
        .ranks[1].health != "good" and all(.pairs[] | select(.from == 1); .health != "good")'
}

@test "a large job tests a sample" {
    run -0 on node1 oobrun -n 20 "$OOB_BUILD/oob-ping" --iface lo --sample 3 -c 2
    contains "$output" "20 ranks, 60 of 380 pairs tested"
    equal "$(grep -cE '^ +[0-9]+ node1 [.SL]{3}$' <<<"$output")" 20
}
