# oob-info on a host without an RDMA device.

load ../support/common

@test "it shows the links, and why some are not used" {
    run -0 isolated bash -c 'ip link add spare0 type veth peer spare1 &&
        ip address add 10.77.9.1/24 dev spare0 && ulimit -S -l 64 && oob-info'
    contains "$output" "Locked memory: 64 KiB"
    contains "$output" "No RDMA device"
    contains "$output" "10.77.9.1  not used: "
    contains "$output" "1. udp lo "
}

@test "--json has the same facts, typed" {
    json_holds "$(ulimit -S -l 64 && oob-info --json)" '
        .locked_memory.soft == 65536 and .devices == [] and (.options | length > 5)
        and any(.links[]; .device == "lo" and .used == true and .mtu > 0)
        and all(.links[]; .used or .reason != "")'
}

@test "no usable link gives status 1 and a report" {
    run -1 isolated oob-info --link ud
    contains "$output" info-no-link
    contains "$output" "--explain rdma-no-device"
    run -1 isolated oob-info --link ud --self-test
    contains "$output" "--explain rdma-no-device"
}

@test "a device that was named and is missing gives status 1 and a report, though UDP works" {
    run -1 oob-info --device mlx5_0
    has_reports "$output" rdma-no-device
    run -1 oob-info --self-test -o device=mlx5_0
    has_reports "$output" rdma-no-device
    OOB_DEVICE=mlx5_0 run -1 oob-info --json
    has_reports "$output" rdma-no-device

    run -0 oob-info --device mlx5_0 --link udp
    has_reports "$output"
    contains "$output" "lo: up, payload "
}

@test "the self-test passes, and fails where local packets are dropped" {
    run -0 oob-info --self-test
    equal "$output" "udp lo: passed"

    run -1 isolated bash -c 'nft "add table inet faults
        add chain inet faults arriving { type filter hook prerouting priority raw; policy drop; }" &&
        oob-info --self-test'
    contains "$output" "udp lo: FAILED"
    contains "$output" info-self-test-failed
}

@test "--options shows defaults, and what the environment changes" {
    run -0 oob-info --options
    contains "$output" "link (OOB_LINK), default: auto"
    contains "$output" "in this environment: lo"
}

@test "docs/options.md has every option with its default, and every counter" {
    # shellcheck disable=SC2016 # the backquotes are Markdown
    rows() {
        sed -nE "/^## $1/,/^## /"'s/^\| `([a-z_]+)` \| (`([^`]*)`)?.*/\1 \3/p' "$TOP/docs/options.md"
    }

    equal "$(rows Options)" "$(oob-info --options --json | jq -r '.options[] | "\(.name) \(.default)"')"
    equal "$(rows Counters | xargs)" "$(isolated oob-ping --json -W 0.01 127.0.0.1 |
        jq -r '.counters | keys_unsorted | join(" ")')"
}

@test "--explain shows a topic with its background" {
    run -0 oob-info --explain ping-wrong-key
    contains "$output" "hashed whole"
    json_holds "$(oob-info --json --explain ping-wrong-key)" '.lines | length > 3'

    run -2 oob-info --explain $'bad\xff'
    contains "$output" 'no topic "bad\xff"'
}

@test "mistakes on the command line are named" {
    run -2 oob-info --topics --options
    contains "$output" "--options does not go with --topics"
    run -2 oob-info eth0
    contains "$output" tool-extra-argument
}
