# liboob's failures, each provoked for real and read as a user of oob-ping sees it.
# tests/run: no sanitizers

# shellcheck source=ping.bash
source "$BATS_TEST_DIRNAME/ping.bash"

@test "a wrong option is named, with where it came from" {
    refuses setting-unknown -o colour=red localhost
    contains "$output" '"colour"'
    refuses setting-invalid -o send_budget=lots localhost
    contains "$output" "such as 65536, 64K or 8M"
    OOB_PEER_TIMEOUT=soon refuses setting-invalid localhost
    contains "$output" '"soon" is not a valid value for OOB_PEER_TIMEOUT'
}

@test "a broken address is refused, and cannot steer the terminal" {
    serve
    refuses address-invalid "${address%,*,*}"
    refuses address-invalid localhost:99999
    refuses address-invalid $'oob1/\e]0;title\a'
    contains "$output" 'oob1/\x1b]0;title\x07'
}

@test "a peer with no link in common is refused at once" {
    serve --iface ::1
    refuses no-common-route --iface 127.0.0.1 "$address"
    contains "$output" "It has: $address"
}

@test "a host with nothing to send on says what it has" {
    run -2 unshare --net env -u OOB_IFACE oob-ping --serve
    contains "$output" "--explain udp-no-interface"
    refuses udp-iface-unusable --serve --iface nothing0
    contains "$output" "lo 127.0.0.1: not picked"
    refuses rdma-no-device --serve --link ud
}

@test "a port that is taken or privileged is named" {
    serve
    refuses udp-ports-taken --serve --port "$(cut -d , -f 3 <<<"$address")"

    run -2 isolated setpriv --bounding-set -net_bind_service oob-ping --serve --port 80 -w 1
    contains "$output" "port 80 on"
    contains "$output" "--explain udp-ports-forbidden"
}

@test "every lack of descriptors gets a report that names the limit" {
    local limit status=2

    oob-ping --serve --port 0 -w 0.01
    for ((limit = 4; status == 2; limit++)); do
        run bash -c "exec 3>&- 4>&-; ulimit -n $limit; exec oob-ping --serve --port 0 -w 0.01"
        ((status == 0)) || contains "$output" "ulimit -n"
    done
    equal $status 0
    ((limit > 6))
}

@test "a message above the limit of either end is explained" {
    serve -o max_message=1K
    refuses message-refused -c 1 -s 2K "$address"
    refuses tool-bad-value -c 1 -s 2K -o max_message=1K "$address"
    contains "$output" max_message
}

@test "a server that freezes is given up, with the route that fell silent" {
    local client status=0

    serve
    oob-ping -i 0.05 -W 2 "$address" >client.out 2>&1 &
    client=$!
    wait_until grep -q seq=1 client.out
    kill -STOP "$server"
    wait $client || status=$?
    kill -CONT "$server"

    equal $status 1
    contains "$(<client.out)" "udp on lo, "
    contains "$(<client.out)" "--explain peer-silent"
}

@test "an endpoint that is no server is told from silence, and --routes still works" {
    # shellcheck disable=SC2016 # for the inner shell
    run -0 isolated bash -c 'oob-ping -o ports=7000 -W 100 127.0.0.1:9 &
        oob-ping --routes -W 60 127.0.0.1:7000 && oob-ping -W 2 127.0.0.1:7000; echo status $?'
    contains "$output" ": working, carries"
    contains "$output" "--explain ping-not-served"
    contains "$output" "status 1"
}

@test "a system call that a sandbox refuses is named" {
    run -2 strace -o /dev/null -e inject=getrandom:error=EPERM oob-info --self-test
    contains "$output" "getentropy failed on $HOSTNAME: Operation not permitted"
    contains "$output" "--explain tool-call-failed"
}
