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
    run -1 on node1 oob-ping -W 2 node2
    contains "$output" "udp to 10.77.1.2:7470: silent"
    contains "$output" "and 0 came in"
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
    contains "$output" "0 packets went out"
}

@test "the summary tells when the path takes smaller packets than both ends allow" {
    serve
    run -0 on node1 oob-ping -c 2 -i 0 -s 64K node2
    [[ $output != *"at most"* ]]

    drop node2 'iifname eth0 meta length > 1500'
    run -0 on node1 oob-ping -c 2 -i 0 -s 64K node2
    [[ $output =~ "MTU 8972, but packets of at most "([0-9]+) ]]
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

@test "under oobrun it names the host that is cut off" {
    drop node3 'iifname eth0 meta l4proto udp'
    run -1 check_fabric -W 3
    equal "$(grep 'unreachable [a-z]*:' <<<"$output")" "unreachable host: node3 (rank 2)"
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
