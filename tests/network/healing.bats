# Faults in the middle of a stream over UDP. Nothing may be lost, repeated or damaged.

load ../support/hosts
load ../support/stream

setup() {
    hosts_up 3
}

teardown() {
    hosts_down
}

@test "a stream leaves a network that falls silent, and comes back when it heals" {
    second_network
    stream_start OOB_IFACE=10.77.1.0/24,10.77.2.0/24
    stream_flows '.device == "eth0"'

    on switch ip link set node2-0 nomaster
    stream_flows '.device == "eth1"'

    on switch ip link set node2-0 master net0
    stream_flows '.device == "eth0"'
    stream_end
}

@test "a stream leaves a network that fails in one direction" {
    second_network
    stream_start OOB_IFACE=10.77.1.0/24,10.77.2.0/24
    stream_flows '.device == "eth0"'

    drop node1 'iifname eth0'
    stream_flows '.device == "eth1"'
    stream_end
}

@test "a stream outlasts flaps of its only link, at either end" {
    stream_start
    stream_flows true
    stream_outlasts_flaps node1 node2 node1
    stream_end
}

@test "a stream follows a sender whose address changes" {
    on_all sysctl -q net.ipv6.conf.all.disable_ipv6=1
    stream_start
    stream_flows '.local | contains("10.77.1.1")'

    on node1 ip address flush dev eth0
    on node1 ip address add 10.77.1.99/24 dev eth0
    stream_flows '.local | contains("10.77.1.99")'
    stream_end
}

@test "a stream goes on when the sender's MTU shrinks" {
    cut_trains
    stream_start
    stream_flows '.mtu == "8972"'

    on node1 ip link set eth0 mtu 1500
    stream_fills 1500
    stream_end
}

@test "a stream goes on when the receiver's MTU shrinks" {
    cut_trains
    stream_start
    stream_flows '.mtu == "8972"'

    on node2 ip link set eth0 mtu 1500
    stream_fills 1500
    stream_end
}

@test "a stream follows a switch that drops large packets in silence, and then no more" {
    cut_trains
    stream_start
    stream_flows '.mtu == "8972"'

    drop node2 'meta length > 1300'
    stream_fills 1300
    (($(dropped node2) > 0))

    undrop node2
    stream_fills 9000
    stream_end
}

@test "a stream starts over a path that carries less than both ends think" {
    cut_trains
    on switch ip link set node2-0 mtu 1500

    stream_start
    stream_fills 1500
    stream_end
}

@test "a stream crosses a router that reports a narrower path, and nothing is fragmented" {
    on_all sysctl -q net.ipv6.conf.all.disable_ipv6=1
    second_network
    on node3 sysctl -q net.ipv4.ip_forward=1
    on node1 sh -c 'ip link set eth1 down && ip route add default via 10.77.1.3'
    on node2 sh -c 'ip link set eth0 down && ip route add default via 10.77.2.3'
    stream_start
    stream_flows '.remote | contains("10.77.2.2")'

    on node3 ip link set eth1 mtu 1400
    stream_flows true
    stream_end

    contains "$(on node1 ip route get 10.77.2.2)" "mtu 1400"
    json_holds "$(on node2 nstat -jasz IpReasmReqds)" '.kernel.IpReasmReqds == 0'
}

@test "a stream is whole under 20% loss both ways" {
    lose 20
    stream_start
    stream_flows true
    stream_end

    json_holds "$(stream_report)" '.retransmits > 0'
    (($(dropped node1) > 0 && $(dropped node2) > 0))
}

@test "256 senders into a slow receiver all arrive, fairly and in bounded memory" {
    local budget=$((4 << 20)) summary

    summary=$(stream_crowd 256 76 $budget)
    json_holds "$summary" ".bytes > 64 * $budget and .peak_memory < 8 * $budget"
}
