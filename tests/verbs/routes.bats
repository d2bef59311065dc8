# Routes over UD that find and heal themselves. Nothing may be lost, repeated or damaged.

load ../support/guests
load ../support/stream

ROCE='udp dport 4791'

# gid_index HOST GID-END: where rxe0 has a GID, written as sysfs does. Fails if nowhere.
gid_index() {
    on "$1" sh -c "cd /sys/class/infiniband/rxe0/ports/1/gids && grep -l $2 [0-9]"
}

@test "UD is found past a link-local GID at index 0, a docker0 twin and a dead first network" {
    equal "$(gid_index node1 ^fe80:)" 0
    add_docker0
    on_all rdma link add rxe2 type rxe netdev docker0
    second_device
    drop node2 'iifname eth0'

    stream_start
    stream_flows '.device == "rxe1" and (.remote | contains("10.77.2.2"))'
    stream_end
}

@test "UD is found with IPv6 alone" {
    on node1 sh -c 'ip -4 address flush dev eth0 && ip address add fd77::1/64 dev eth0'
    on node2 sh -c 'ip -4 address flush dev eth0 && ip address add fd77::2/64 dev eth0'

    stream_start
    stream_flows '.link == "ud" and (.remote | contains("fd77::2"))'
    stream_end
}

@test "a stream moves to the other port, then to UDP, and returns when RDMA heals" {
    second_device
    stream_start OOB_DEVICE=rxe0,rxe1
    stream_flows '.device == "rxe0"'

    drop node2 "iifname eth0 $ROCE"
    stream_flows '.device == "rxe1"'
    drop node2 "$ROCE"
    stream_flows '.link == "udp"'

    undrop node2
    stream_flows '.device == "rxe0"'
    before=$(device_counter node2 rxe0 rcvd_pkts)
    stream_flows '.device == "rxe0"'
    (($(device_counter node2 rxe0 rcvd_pkts) > before + 100))
    stream_end
}

@test "a stream on UD alone outlasts a move of the GID's index, at either end" {
    stream_start OOB_LINK=ud
    stream_flows '.remote | contains("10.77.1.2")'

    for node in 1 2; do
        before=$(gid_index "node$node" "ffff:0a4d:010$node")
        on "node$node" ip address delete "10.77.1.$node/24" dev eth0
        wait_until not gid_index "node$node" "ffff:0a4d:010$node"
        on "node$node" ip address add "10.77.$((node + 8)).1/32" dev eth0
        on "node$node" ip address add "10.77.1.$node/24" dev eth0

        stream_flows '(.remote | contains("10.77.1.2")) and (.local | contains("10.77.1.1"))'
        (($(gid_index "node$node" "ffff:0a4d:010$node") != before))
    done
    stream_end
}

@test "a stream on UD alone outlasts a flap of the link, at either end" {
    stream_start OOB_LINK=ud
    stream_flows true
    stream_outlasts_flaps node1 node2
    stream_end
}

@test "a stream on UD alone goes on when the MTU shrinks, and when the path carries less still" {
    stream_start OOB_LINK=ud
    stream_flows '.mtu == "4096"'

    on node1 ip link set eth0 mtu 2500
    stream_fills 2048
    on node2 ip link set eth0 mtu 1500
    stream_fills 1024

    drop node2 'meta length > 700'
    stream_fills 700
    stream_end
    (($(dropped node2) > 0))
}

@test "a stream on UD alone is whole under loss, duplication, reordering and corruption" {
    impair eth0 loss 10% duplicate 5% corrupt 2% delay 2ms 2ms
    stream_start OOB_LINK=ud
    stream_flows true
    stream_end

    json_holds "$(stream_report)" '.retransmits > 0'
}

@test "16 senders into a slow receiver on UD alone all arrive, and fairly" {
    local budget=$((256 << 10)) summary

    summary=$(stream_crowd 16 38 $budget OOB_LINK=ud)
    json_holds "$summary" ".bytes > 32 * $budget"
}
