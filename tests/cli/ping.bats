# oob-ping between two processes on loopback.

# shellcheck source=ping.bash
source "$BATS_TEST_DIRNAME/ping.bash"

@test "a line a reply, then a summary with the route, and nothing on standard error" {
    serve
    run -0 --separate-stderr oob-ping -c 3 -i 0.01 "$address"
    equal "$(grep -c '^64 bytes: seq=[123] time=[0-9.]* us' <<<"$output")" 3
    contains "$output" "3 sent, 3 received"
    contains "$output" "route udp lo, "
    # shellcheck disable=SC2154 # set by run
    equal "$stderr$(<server.err)" ""
}

@test "--json has the documented keys, for sizes from 0 to 16 MiB" {
    local size

    serve
    for size in 0 1 512 513 65536 16777216; do
        json_holds "$(oob-ping --json -c 3 -i 0 -s $size "$address")" "
            .link == \"udp\" and .size == $size and .sent == 3 and .received == 3
            and (.rtt_us | 0 < .min and .min <= .p50 and .p50 <= .p99 and .p99 <= .max)
            and (.bytes_per_second * .seconds | round) == 3 * $size
            and .retransmits >= 0 and .server_retransmits >= 0 and .registrations == 0
            and .zero_copy_bytes >= 0 and .counters.bytes_received >= 3 * $size"
    done
}

@test "a stream is counted and verified by the server" {
    serve
    json_holds "$(oob-ping --json --stream -c 200000 "$address")" '.received == 200000'
    json_holds "$(oob-ping --json --stream -c 1000 -s 0 "$address")" '.received == 1000'
    json_holds "$(oob-ping --json --stream -c 40 -s 1M --register "$address")" '.received == 40'

    run -0 oob-ping --stream -w 0.5 -i 0.1 -s 4K "$address"
    contains "$output" " s: "
}

@test "--poll and --encrypt work for pings and streams" {
    serve --poll
    json_holds "$(oob-ping --json --poll --encrypt -c 5 -i 0 -s 100K "$address")" '.received == 5'
    json_holds "$(oob-ping --json --poll --encrypt --stream -c 999 "$address")" '.received == 999'
}

@test "--sweep covers the sizes up to --size" {
    serve
    json_holds "$(oob-ping --json --sweep -c 5 -s 1000 "$address")" '
        [.sweep[].size] == [1, 4, 16, 64, 256, 1000] and .received == 60
        and all(.sweep[]; .rtt_us.p50 > 0 and .bytes_per_second > 0)'

    run -0 oob-ping --sweep -s 4 "$address"
    equal "$(awk '/^ +[0-9]/ { print $1 }' <<<"$output" | xargs)" "1 4"
}

@test "several clients share a server whose budget is small" {
    local client pids=()

    serve -o send_budget=64K
    for client in 1 2 3 4; do
        oob-ping --json -c 20 -i 0 -s 300K "$address" >"$client.json" &
        pids+=($!)
    done
    oob-ping -q --stream -c 100 -s 100K "$address"
    for client in 1 2 3 4; do
        wait "${pids[client - 1]}"
        json_holds "$(<"$client.json")" '.received == 20'
    done
}

@test "Ctrl-C gives a summary and status 0" {
    local client

    serve
    for mode in --encrypt --stream; do
        oob-ping $mode -i 0.1 "$address" >"$mode.out" &
        client=$!
        wait_until grep -qE 'seq=2|messages/s' -- "$mode.out"
        kill -INT $client
        wait $client
        contains "$(<"$mode.out")" "rtt min/p50/p99/max"
    done
}

@test "a server that is stopped is reported, with status 1" {
    local client status=0

    serve
    oob-ping -i 0.05 "$address" >client.out 2>&1 &
    client=$!
    wait_until grep -q seq=1 client.out
    teardown
    server=
    wait $client || status=$?
    equal $status 1
    contains "$(<client.out)" ping-server-left
}

@test "with another key the client diagnoses silence, and the server says why, once" {
    serve
    run -1 --separate-stderr env XDG_CONFIG_HOME="$PWD/other" oob-ping --json -W 2 "$address"
    json_holds "$output" '.received == 0 and .link == null and .rtt_us.p50 == null'
    has_reports "$stderr" ping-ignored
    contains "$stderr" "udp lo, "
    contains "$stderr" "other/oob/key, and was made just now"

    wait_until test -s server.err
    equal "$(grep -c 'with another key' server.err)" 1
}

@test "bytes that change inside either host are reported, with status 2" {
    serve
    run -2 oob-ping-spoiled -c 3 -i 0 "$address"
    contains "$output" "3 messages between $HOSTNAME and $address arrived damaged"
    teardown

    SERVER=oob-ping-spoiled serve
    refuses ping-damaged --stream -c 5 "$address"
    contains "$output" "5 sent, 0 received"
    contains "$output" "5 messages between"
}

@test "in a job, damage is reported with the partner, and is not taken for silence" {
    run -2 oobrun --launcher fork -H a,b -n 1 oob-ping -c 3 : -n 1 oob-ping-spoiled -c 3
    contains "$output" "and b arrived damaged"
    contains "$output" "0 unreachable"
}

@test "the default key is private, and the same for all who start at once" {
    local client pids=()

    for client in 1 2 3 4 5 6; do
        oob-ping --serve --port 0 -w 300 >"$client.out" 3>&- &
        pids+=($!)
    done
    for client in 1 2 3 4 5 6; do
        wait_until test -s "$client.out"
        oob-ping -c 1 "$(<"$client.out")"
    done
    kill "${pids[@]}"
    wait "${pids[@]}"
    equal "$(stat -c '%n %a' config/oob config/oob/* | xargs)" "config/oob 700 config/oob/key 600"
}

@test "the key falls back to the home folder" {
    HOME=$PWD XDG_CONFIG_HOME=relative oob-ping --serve --port 0 -w 0.01
    test -s .config/oob/key
}

@test "a key file is hashed whole" {
    seq 10000 >key
    serve --key-file key
    oob-ping -c 1 --key-file <(seq 10000) "$address"
    run -1 oob-ping -c 1 -W 0.5 --key-file <(seq 10001) "$address"
    test ! -e config
}

@test "a server makes the key file that it is given, and a client does not" {
    refuses ping-key-unreadable --key-file keys/new localhost
    test ! -e keys

    serve --key-file keys/new
    equal "$(stat -c '%a %s' keys/new)" "600 32"
    oob-ping -c 1 --key-file keys/new "$address"
}

@test "a job goes on without the hosts that are down, also with --keep-going or a pattern" {
    local options

    # shellcheck disable=SC2016 # for the script
    printf '%s\n' '#!/bin/sh' 'case $1 in n1 | n4) exit 1; esac' 'exec virtual-ssh "$@"' >rsh
    chmod +x rsh
    for options in --keep-going --map-by=ppr:1:package; do
        run -125 --separate-stderr oobrun --rsh "$PWD/rsh" $options -H 'n[1-5]' oob-ping --json -c 1
        json_holds "$output" '[.ranks[].host] | unique == ["n2", "n3", "n5"]'
        contains "$stderr" "on n[1,4]"
    done
}

@test "when a job's hosts but one are down, they are named and nothing runs" {
    run -125 oobrun --rsh false -H localhost,a,b oob-ping
    has_reports "$output" daemon-start-failed
    contains "$output" "on a,b"
}

@test "bad key files are explained" {
    head -c 31 /dev/zero >short
    refuses ping-key-size --key-file short localhost
    contains "$output" "has 31 bytes"
    refuses ping-key-size --key-file /dev/zero localhost
    refuses ping-key-unreadable --key-file missing localhost
    refuses ping-key-unreadable --key-file . localhost
    refuses ping-key-not-made --serve --key-file short/key
    refuses tool-bad-value --serve --key-file ''
    XDG_CONFIG_HOME=$PWD/short refuses ping-key-not-made localhost
}

@test "mistakes on the command line are named" {
    local size

    refuses ping-no-target
    refuses tool-unknown-option --flood localhost
    contains "$output" "--flood is unknown"
    refuses tool-unknown-option -qzq localhost
    contains "$output" "option -z is unknown"
    refuses tool-unknown-option --s localhost
    contains "$output" "--s is ambiguous"
    refuses tool-unknown-option --quiet=yes localhost
    contains "$output" "--quiet=yes takes no value"
    refuses tool-missing-value localhost -c
    refuses tool-extra-argument localhost localhost
    refuses tool-extra-argument --serve localhost
    refuses tool-conflict --stream --sweep localhost
    refuses tool-conflict --serve -c 1
    refuses tool-bad-value -c 0 localhost
    refuses tool-bad-value -i nan localhost
    refuses tool-bad-value --port 65536 localhost
    refuses tool-bad-value -o link localhost
    for size in -1 1.5M 1025M 1073741825 99999999999999999999 ''; do
        refuses tool-bad-value -s "$size" localhost
    done
    run -2 oob-ping --link carrier-pigeon localhost
    contains "$output" carrier-pigeon
}

@test "an argument cannot steer the terminal" {
    run -2 oob-ping -c $'\e[2J' localhost
    contains "$output" '"\x1b[2J"'
}

@test "output that cannot be written is a failure" {
    run -2 sh -c 'oob-ping --help >/dev/full'
    contains "$output" tool-output-failed
}

@test "a broken PMI environment is explained" {
    PMI_FD=0 PMI_RANK=x refuses ping-pmi-failed
    PMI_FD=99 PMI_RANK=0 PMI_SIZE=2 refuses ping-pmi-failed
}
