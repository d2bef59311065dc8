# oob-info, oob-ping and the examples on a real RDMA device.

load ../support/guests

# Builds the examples against a staged installation.
setup_file() {
    local stage=$BATS_FILE_TMPDIR/stage example flags module

    make -s -C "$OOB_BUILD" install DESTDIR="$stage" >/dev/null
    module=$(find "$stage" -name oob.pc)
    read -ra flags <<<"$(PKG_CONFIG_SYSROOT_DIR=$stage pkg-config --cflags --libs "$module")"

    cd "$BATS_FILE_TMPDIR" || return
    for example in echo-libev gather-file rdma-exchange; do
        gcc -Wall -Wextra -Werror -o $example "$(find "$stage" -name $example.c)" "${flags[@]}" \
            -lev -libverbs -Wl,-rpath,"${module%/pkgconfig/*}"
    done
    head -c 32 /dev/urandom >key
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

# first_port HOST SEPARATOR: the device and the number of the port that liboob prefers there.
first_port() {
    on "$1" oob-info --json |
        jq -er --arg between "$2" 'first(.links[] | select(.used)) | "\(.device)\($between)\(.port)"'
}

@test "oob-info shows the device, its GIDs and locality, and chooses the routable GID" {
    json_holds "$(on node1 oob-info --json)" '
        (.devices[0] | .name == "rxe0" and .max_sge > 1 and .cpus != "" and .numa_nodes == "0")
        and (first(.links[] | select(.used)) | .link == "ud" and .device == "rxe0" and .port == 1
             and .mtu == 4096 and (.address | endswith("10.77.1.1")))'

    run -1 on node1 oob-info --device mlx5_0
    has_reports "$output" rdma-device-unknown

    on node1 ip link set eth0 down
    run -1 on node1 oob-info --link ud
    contains "$output" "RDMA device rxe0"
    contains "$output" "not used: "
}

# bats test_tags=hardware
@test "the self-test passes on the device, without privileges" {
    run -0 on node1 "${AS_TESTER[@]}" oob-info --self-test
    contains "$output" "ud $(first_port node1 :): passed"
}

# bats test_tags=hardware
@test "oob-ping names the device, lists the routes, and registers once with --register" {
    local address

    start server node2 oob-ping --serve --key-file key
    address=$(first_line server)

    run -0 on node1 oob-ping --key-file key --link ud -c 2 -i 0 "$address"
    contains "$output" "route ud $(first_port node1 ' port '), "
    contains "$output" "payload $UD_PAYLOAD"

    json_holds "$(on node1 oob-ping --key-file key --routes --json "$address")" '
        any(.routes[]; .link == "ud" and .state == "working" and .carried == '"$UD_PAYLOAD"')
        and any(.routes[]; .link == "udp" and .state == "working")'

    json_holds "$(on node1 oob-ping --key-file key --link ud --stream -c 8 -s 1M --register --json \
        "$address")" '.received == 8 and .registrations <= 1 and .zero_copy_bytes > 7000000'
}

@test "oob-ping tells no server, a dead host and another key apart on UD" {
    start server node2 oob-ping --serve --link ud --key-file key
    first_line server

    run -1 on node1 oob-ping --link ud --key-file key node2:7471
    has_reports "$output" ping-no-server
    run -1 on node1 oob-ping --link ud --key-file key 10.77.1.99
    has_reports "$output" ping-host-down

    # The server's UDP port is closed, which must not be taken for its absence.
    run -1 on node1 oob-ping node2
    has_reports "$output" ping-key-refused
    on node1 oob-ping --key-file key -c 1 node2
}

# bats test_tags=hardware
@test "oob-ping under oobrun tests the pairs over UD" {
    json_holds "$(on node1 oobrun -H "$NODE1,$NODE2" "$OOB_BUILD/oob-ping" --link ud --json)" "
        [.ranks[].host] == [\"$NODE1\", \"$NODE2\"] and [.pairs[].link] == [\"ud\", \"ud\"]"
}

# bats test_tags=hardware
@test "the gather example sends a file mapping without a copy" {
    head -c 2M /dev/urandom >data
    start server node2 ./echo-libev key

    on node1 env OOB_LINK=ud ./gather-file key "$(first_line server)" data >echoed 2>counted
    cmp <(echo file data && cat data) echoed
    (($(tail -n 1 counted | cut -d ' ' -f 1) > 2000000))
}

# bats test_tags=hardware
@test "the RDMA example connects RC queue pairs, writes and reads" {
    start target node2 env OOB_LINK=ud ./rdma-exchange key

    equal "$(on node1 ./rdma-exchange key "$(first_line target)")" \
        "has read: greetings from the target"
    run -0 finish target
    contains "$output" "was written: greetings from the initiator"
}
