# RDMA hosts as they are built: with containers, traffic classes, and devices that fail together.

load ../support/guests
load ../support/stream

# Gives a host 20 containers on eth0. Their addresses come before the host's own in the GID table.
add_containers() {
    # shellcheck disable=SC2016 # for the host's shell
    on "$1" bash -ec '
        ip address delete "10.77.1.$0/24" dev eth0
        for number in {1..20}; do
            unshare --net sleep infinity </dev/null &>/dev/null &
            until [[ $(readlink /proc/$!/ns/net) != $(readlink /proc/$$/ns/net) ]]; do :; done
            ip link add inside link eth0 netns $! type macvlan mode bridge
            printf "%s\n" "address add 10.77.1.$((50 * $0 + number))/24 dev inside" \
                "link set inside up" | nsenter --target $! --net ip -batch -
        done
        ip address add "10.77.1.$0/24" dev eth0' "${1#node}"
}

@test "a host with 20 macvlans in other namespaces offers only its own GIDs" {
    add_containers node2
    contains "$(on node2 oob-info)" "the address belongs to another network namespace"

    stream_start OOB_LINK=ud
    equal "$(first_line receiver | grep -o 'roce2,10\.[0-9.]*')" roce2,10.77.1.2
    stream_flows '.remote | contains("10.77.1.2")'
    stream_end
}

@test "RoCE packets on the wire have the traffic class that was set, and 0 otherwise" {
    local class

    for class in 106 ''; do
        start capture node2 tcpdump -Z root -nv -c 40 -i eth0 udp port 4791
        wait_until grep -q listening "$BATS_TEST_TMPDIR/capture.err"
        stream_start OOB_LINK=ud OOB_TRAFFIC_CLASS=$class OOB_SERVICE_LEVEL=3

        equal "$(finish capture | grep -Po '(tos|class) \K0x\w+' | sort -u)" "$(printf 0x%x "$class")"
        stream_flows true
        stream_end
    done
}

@test "two peers on UD alone find each other when their only devices are replaced at once" {
    # A new device numbers its queue pairs from the start, so the first ones must not be the stream's.
    for host in $HOSTS; do
        start spare "$host" env OOB_LINK=ud courier serve
        first_line spare
        signal spare KILL
    done

    stream_start OOB_LINK=ud OOB_PEER_TIMEOUT="$PATIENCE_SECONDS"
    stream_flows true
    before=$(stream_report | jq -c '[.local, .remote]')

    on_all timeout "$PATIENCE_SECONDS" rdma link delete rxe0
    on_all sh -c 'rdma link add rxe0 type rxe netdev eth0 && chmod a+rw /dev/infiniband/*'
    stream_flows "[.local, .remote] - $before | length == 2"
    stream_end
}
