# Queue pairs and devices that fail, and first contact through librdmacm.

load ../support/guests
load ../support/stream

PORT=7000

was_reset_thrice() {
    (($(grep -c 'spoil: reset' "$BATS_TEST_TMPDIR/$1.err") >= 3))
}

only_roce_passes() {
    local host

    for host in $HOSTS; do
        drop "$host" 'udp dport != 4791'
    done
}

# Deleting a device waits until everyone has closed it.
outlasts_removals() {
    local side

    stream_flows true
    for side in node1:sender node2:receiver; do
        on "${side%:*}" timeout "$PATIENCE_SECONDS" rdma link delete rxe0
        stream_stalls
        on "${side%:*}" sh -c 'rdma link add rxe0 type rxe netdev eth0 && chmod a+rw /dev/infiniband/*'
        stream_flows true
        contains "$(<"$BATS_TEST_TMPDIR/${side#*:}.err")" "it was removed from the system"
    done
    stream_end
}

@test "a stream outlasts queue pairs that go to ERR: on a send, on a receive, and in silence" {
    local fault

    for fault in send receive silent; do
        stream_start OOB_LINK=ud SPOIL=$fault LD_PRELOAD="$OOB_BUILD/.libs/spoil.so"
        wait_until was_reset_thrice sender
        wait_until was_reset_thrice receiver
        stream_flows true
        stream_end
    done
}

@test "a stream outlasts the removal and return of the only device, at either end" {
    stream_start OOB_LINK=ud
    outlasts_removals
}

# librdmacm closes a removed device only if the host has another, hence the spare one.
@test "so does a stream that was begun through librdmacm, which has the device open too" {
    second_device
    only_roce_passes
    STREAM_TO=node2:$PORT stream_start OOB_LINK=ud OOB_DEVICE=rxe0 OOB_PORTS=$PORT
    outlasts_removals
}

@test "messages flow while ibv_create_ah waits for a neighbour that is not there" {
    on node2 ip address add 10.77.1.99/24 dev eth0
    start absent node2 env OOB_LINK=ud OOB_IFACE=10.77.1.99 courier serve
    first_line absent
    on node2 ip address delete 10.77.1.99/24 dev eth0

    start server node2 env OOB_LINK=ud courier serve
    start client node1 env OOB_LINK=ud OOB_PEER_TIMEOUT="$PATIENCE_SECONDS" \
        LD_PRELOAD="$OOB_BUILD/.libs/spoil.so" \
        courier beside "$(first_line server)" "$(first_line absent)"
    wait_until grep -Eq 'no handle after [0-9]{2,} posts' "$BATS_TEST_TMPDIR/client.err"
}

@test "HOST:PORT is reached over UD with UDP firewalled, by IPv4 and IPv6, and only with the key" {
    local target

    on node1 ip address add fd77::1/64 dev eth0
    on node2 ip address add fd77::2/64 dev eth0
    only_roce_passes
    start server node2 "${AS_TESTER[@]}" oob-ping --serve --port $PORT
    first_line server

    for target in "node2:$PORT" "[fd77::2]:$PORT"; do
        json_holds "$(on node1 "${AS_TESTER[@]}" oob-ping --link ud --json -c 2 -i 0 \
            -W "$PATIENCE_SECONDS" "$target")" '.link == "ud" and .received == 2'
    done

    on node1 sh -c 'umask 77 && head -c 32 /dev/urandom >/run/other.key'
    run -1 on node1 oob-ping --link ud --key-file /run/other.key -c 1 -W 1 "node2:$PORT"
}

@test "a port number that librdmacm has given away is reported" {
    start server node2 oob-ping --serve --link ud --port $PORT
    first_line server

    run -2 on node2 oob-ping --serve --link ud --port $PORT
    contains "$output" "cannot listen on RDMA port number $PORT"
}
