# Messages of every kind of size between the guests, and which of them are sent without a copy.

load ../support/guests
load ../support/sizes

ZERO_COPY='.registrations > 0 and .zero_copy_bytes > 15 * 1048576'

has_ud_mtu() {
    contains "$(on node1 ibv_devinfo | grep active_mtu)" "$1"
}

# bats test_tags=hardware
@test "UD carries all sizes at the port's own MTU" {
    is_hardware || has_ud_mtu 4096
    check_sizes ud "$UD_PAYLOAD" "$ZERO_COPY"

    is_hardware || (($(device_counter node2 rxe0 rcvd_pkts) > (16 << 20) / 4096))
}

@test "UD carries all sizes at an Ethernet MTU of 1500" {
    on_all ip link set eth0 mtu 1500
    has_ud_mtu 1024
    check_sizes ud 1024 "$ZERO_COPY"
}

@test "UD carries all sizes with 5% loss at an Ethernet MTU of 9000" {
    impair eth0 loss 5%
    check_sizes ud 4096 "$ZERO_COPY and .retransmits > 0"
}

@test "UD carries all sizes with 5% loss at an Ethernet MTU of 1500" {
    on_all ip link set eth0 mtu 1500
    impair eth0 loss 5%
    check_sizes ud 1024 "$ZERO_COPY and .retransmits > 0"
}
