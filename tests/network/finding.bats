# With no options, two hosts find a UDP route that works.

load ../support/hosts
load ../support/stream

setup() {
    hosts_up 2
}

teardown() {
    hosts_down
}

@test "a docker0 of the same address on both hosts is passed over, with the same port too" {
    add_docker0

    stream_start OOB_PORTS=7000
    stream_flows '.remote | contains("10.77.1.2")'
    stream_end
}

@test "an endpoint that can reach only itself does not take itself for its peer" {
    on_all sysctl -q net.ipv6.conf.all.disable_ipv6=1
    add_docker0
    drop node2 'iifname eth0'
    start receiver node2 env OOB_PORTS=7000 stream receive

    run -1 on node1 env OOB_PORTS=7000 OOB_PEER_TIMEOUT=2 stream send "$(first_line receiver)" 1
    contains "$output" "no answer from 10.77.1.2:7000"
    contains "$output" "172.17.0.1:7000 to 172.17.0.1:7000: silent"

    run -1 on node1 env OOB_PORTS=7000 OOB_PEER_TIMEOUT=2 stream send 172.17.0.1:7000 1
    contains "$output" "One address is this endpoint's own."
}

@test "a job runs where each host's own name resolves to 127.0.1.1" {
    hosts_sshd
    # shellcheck disable=SC2016 # for the host's shell
    on_all sh -c 'echo "$(sed "s/.* $(hostname)$/127.0.1.1 $(hostname)/" /etc/hosts)" >/etc/hosts'
    contains "$(on node1 getent hosts node1)" 127.0.1.1

    run -0 on node1 oobrun -H node1,node2 hostname
    equal "$(sort <<<"$output" | xargs)" "node1 node2"
}

@test "HOST:PORT reaches this host through a name that resolves to 127.0.1.1" {
    on node2 sh -c 'echo 127.0.1.1 node2 >/etc/hosts'
    start receiver node2 env OOB_PORTS=7000 stream receive
    first_line receiver

    on node2 stream send node2:7000 40
    finish receiver
}

@test "the second network serves when the first is cut off" {
    second_network
    on switch ip link set node2-0 nomaster

    stream_start
    stream_flows '.device == "eth1"'
    stream_end
}

@test "IPv6 alone is enough" {
    on_all ip -4 address flush dev eth0
    on_all ip -4 address flush dev lo
    on node1 ip address add fd77::1/64 dev eth0
    on node2 ip address add fd77::2/64 dev eth0

    stream_start
    stream_flows '.remote | contains("fd77::2")'
    stream_end

    STREAM_TO='[fd77::2]:7000' stream_start OOB_PORTS=7000
    stream_flows '.remote | contains("fd77::2")'
    stream_end
}

@test "link-local addresses alone are enough, on whichever interface they lead somewhere" {
    second_network
    on_all ip -4 address flush scope global
    on switch ip link set node2-0 nomaster

    stream_start
    stream_flows '.device == "eth1" and (.remote | contains("fe80:"))'
    stream_end
}

@test "IPv4 alone is enough" {
    on_all sysctl -q net.ipv6.conf.all.disable_ipv6=1

    stream_start
    stream_flows '.remote | contains("10.77.1.2")'
    stream_end
}

@test "with the iface option nothing listens elsewhere" {
    second_network
    start receiver node2 env OOB_IFACE=10.77.2.0/24 OOB_PORTS=7000 stream receive
    first_line receiver

    equal "$(on node2 ss -Hlun | awk '{ print $4 }')" 10.77.2.2:7000
}

@test "a privileged port is refused with a report, and passed over in a range" {
    local unprivileged=(setpriv --bounding-set -all --inh-caps -all env)

    run -1 on node2 "${unprivileged[@]}" OOB_PORTS=700 stream receive
    contains "$output" "cannot listen on UDP port 700 on node2: permission denied"

    start receiver node2 "${unprivileged[@]}" OOB_PORTS=1020-1030 stream receive
    first_line receiver
    contains "$(on node2 ss -Hlun)" :1024
}
