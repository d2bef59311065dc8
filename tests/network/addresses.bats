# Hosts with many addresses, and neighbours that are not there.

load ../support/hosts
load ../support/stream

setup() {
    hosts_up 2
}

teardown() {
    hosts_down
}

# crowd HOST COUNT LINES: runs `ip` commands COUNT times, with N for a number and NET for a network
# that no other host has. The cluster's address is then added again, so that it comes last.
crowd() {
    local number lines

    for ((number = 0; number < $2; number++)); do
        lines=${3//NET/10.$((100 + 10 * ${1#node} + number / 250)).$((number % 250))}
        echo "${lines//N/$number}"
    done | on "$1" ip -batch -
    printf 'address %s dev eth0\n' {delete,add}" 10.77.1.${1#node}/24" | on "$1" ip -batch -
}

job_runs() {
    on_all sysctl -q net.ipv6.conf.all.disable_ipv6=1
    hosts_sshd
    run -0 on node1 oobrun -H node1,node2 hostname
    equal "$(sort <<<"$output" | xargs)" "node1 node2"
}

@test "a job runs with 300 service addresses on lo and 20 bridges ahead of the cluster's" {
    for host in $HOSTS; do
        crowd "$host" 300 'address add NET.9/32 dev lo'
        crowd "$host" 20 $'link add brN up type bridge
link add inN up master brN type veth peer outN
link set outN up
address add NET.1/24 dev brN'
    done
    job_runs
}

@test "a job runs with 400 addresses ahead of the cluster's on its own interface" {
    crowd node1 400 'address add NET.1/24 dev eth0'
    crowd node2 400 'address add NET.1/24 dev eth0'
    job_runs
}

@test "a stream between hosts of 100 addresses fills its packets, and the address stays readable" {
    on_all sysctl -q net.ipv6.conf.all.disable_ipv6=1
    crowd node1 100 'address add NET.1/24 dev eth0'
    crowd node2 100 'address add NET.1/24 dev eth0'
    cut_trains

    stream_start
    stream_flows '.remote | contains("10.77.1.2")'
    stream_fills 9000
    stream_end

    crowd node2 300 'address add NET.2/32 dev eth0'
    stream_start
    (($(first_line receiver | wc -c) <= 4096))
}

@test "an address that appears is offered at once, though no route has gone quiet" {
    stream_start OOB_IFACE=10.77.2.0/24,10.77.1.0/24
    stream_flows '.device == "eth0"'

    second_network
    stream_flows '.device == "eth1"'
    stream_end
}

# The kernel holds their datagrams, at the sender's expense, for as long as it asks for them.
@test "absent neighbours hold up no other peer of an ordinary user" {
    local absent

    on node1 sysctl -q net.ipv4.neigh.eth0.mcast_solicit=1000
    absent=$(seq 101 132 | sed 's|.*|oob1/0000000000000&/udp,10.77.1.&,7000,8972|' | xargs)

    start server node2 as-user courier serve
    run -0 on node1 as-user env OOB_PEER_TIMEOUT="$PATIENCE_SECONDS" \
        courier past "$(first_line server)" "$absent"
    equal "$(on node1 ip neighbour show nud incomplete | wc -l)" 32
}

@test "UDP datagrams carry the traffic class, on IPv4 and IPv6" {
    on node1 ip address add fd77::1/64 dev eth0
    on node2 ip address add fd77::2/64 dev eth0
    drop node2 'ip protocol udp ip dscp != 26'
    drop node2 'ip6 nexthdr udp ip6 dscp != 26'

    stream_start OOB_TRAFFIC_CLASS=104
    stream_flows '.remote | contains("10.77.1.2")'
    equal "$(dropped node2)" 0

    drop node2 'ip protocol udp'
    stream_flows '.remote | contains("fd77::2")'
    stream_end
}
