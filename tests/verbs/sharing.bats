# On UD, one peer's traffic holds up no other's, a slow link is not overrun, and bytes are private.

load ../support/guests

# With so long a time-out, what waits for the stopped peer's end never arrives.
isolation() {
    on node1 timeout "$PATIENCE_SECONDS" env OOB_LINK=ud OOB_PEER_TIMEOUT=1h OOB_SEND_BUDGET=1M \
        OOB_RECEIVE_BUDGET=1M isolation "$@"
}

# stream OPTION...: prints the result of a stream from node1 to the server.
stream() {
    on node1 oob-ping --link ud --json --stream -W "$PATIENCE_SECONDS" "$@" "$(first_line server)"
}

# bats test_tags=hardware
@test "an urgent message overtakes a large one, past both budgets" {
    json_holds "$(isolation urgent 64)" '.overtook == 1'
}

# bats test_tags=hardware
@test "a sender that stops inside a message over the budget does not block another" {
    json_holds "$(isolation stalled 4)" '.ms > 0'
}

# bats test_tags=hardware
@test "a silent peer's queue leaves a healthy peer room for many messages at a time" {
    json_holds "$(isolation silent 2)" '.sent > 100 * .refusals'
}

@test "a slow link with a short queue costs few resends" {
    on node1 tc qdisc replace dev eth0 root tbf rate 16mbit burst 16k limit 48k
    start server node2 oob-ping --serve --link ud

    json_holds "$(stream -s 1M -c 4)" '.received == 4
        and .counters.retransmits < 0.08 * .counters.packets_sent
        and .counters.packets_sent < 1.25 * 4 * 1048576 / 4096'

    # The link held packets back. Whether its queue also overflowed depends on the guest's speed.
    json_holds "$(on node1 tc -json -statistics qdisc show dev eth0)" '.[0].overlimits > 0'
}

@test "a busy connection turns to AES, and only zero_copy=yes puts readable bytes on the wire" {
    start server node2 oob-ping --serve --link ud

    # The rule counts RoCE packets with a run of zeros, and drops nothing.
    on node2 nft -f - <<EOF
add table inet faults
add chain inet faults arriving { type filter hook prerouting priority raw; }
add rule inet faults arriving udp dport 4791 udp length > 2000 @th,1600,128 0 counter
EOF
    json_holds "$(stream -o zero_copy=no -s 1M -c 2)" \
        '.received == 2 and .zero_copy_bytes == 0 and .counters.aes_packets > 200'
    json_holds "$(stream -o cipher=aes -s 1M -c 2)" \
        '.received == 2 and .zero_copy_bytes > 1048576 and .counters.aes_packets > 200'

    # Which tag this takes depends on the guest's processor.
    json_holds "$(stream -s 1M -c 2)" '.received == 2 and .zero_copy_bytes > 1048576'

    start courier node2 env OOB_LINK=ud courier serve
    on node1 env OOB_LINK=ud OOB_ZERO_COPY=no courier zeros "$(first_line courier)"
    equal "$(dropped node2)" 0
    finish courier

    start courier node2 env OOB_LINK=ud courier serve
    on node1 env OOB_LINK=ud OOB_ZERO_COPY=yes courier zeros "$(first_line courier)"
    (($(dropped node2) > 200))
}
