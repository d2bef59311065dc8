# Pings from node1 to node2 at the sizes where a datagram transport breaks, for any link.

# check_ping LINK ADDRESS BYTES COUNT CONDITION: oob-ping verifies each byte of each reply.
check_ping() {
    local result

    result=$(on node1 oob-ping --link "$1" --json -i 0 -W "$PATIENCE_SECONDS" -s "$3" -c "$4" "$2")
    json_holds "$result" ".link == \"$1\" and .sent == $4 and .received == $4 and ($5)"
}

# check_sizes LINK MTU CONDITION-OF-THE-LARGEST: MTU is the largest datagram that the route takes.
check_sizes() {
    local address size

    start server node2 oob-ping --serve --link "$1"
    address=$(first_line server)

    for size in 0 1 $(($2 - 1)) "$2" $(($2 + 1)); do
        check_ping "$1" "$address" "$size" 20 '.registrations == 0 and .zero_copy_bytes == 0'
    done
    check_ping "$1" "$address" $((16 << 20)) 1 "$3"
}
