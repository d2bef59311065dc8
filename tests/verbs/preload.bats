# --preload and oob copy over UD.
# shellcheck disable=SC2016 # the quoted scripts are for the guests

load ../support/guests

@test "a read-only file and a program that only one guest has reach both, without a copy" {
    local before sum

    on node1 sh -c 'mkdir /run/only-here && cd /run/only-here &&
        head -c 4000001 /dev/urandom >data && chmod 400 data && cp /usr/bin/sha256sum program'
    sum=$(on node1 sh -c 'sha256sum </run/only-here/data')
    before=$(device_counter node2 rxe0 rcvd_pkts)

    run -0 --separate-stderr on node1 env --chdir /run/only-here oobrun --link ud --timing --json \
        --fanout 1 -H node1,node2 --preload data --preload program \
        sh -c 'cd "$OOB_PRELOAD_DIR" && ./program <data && pwd'
    equal "$(grep -cxF "$sum" <<<"$output")" 2
    (($(device_counter node2 rxe0 rcvd_pkts) - before > 4000001 / 4096))
    # shellcheck disable=SC2154 # set by run
    json_holds "$stderr" '.counters | .registrations > 0 and .zero_copy_bytes > 0.9 * 4000001'
    on_all test ! -e "$(grep -m 1 ^/ <<<"$output")"
    on node1 rm -r /run/only-here
}

@test "oob copy takes a folder down a chain on UD, and the second time sends none of it" {
    local copy=(on node1 oob copy --link ud --fanout 1 -H "node1,node2" /run/source /run/copy)
    local describe='cd "$0" && stat -c "%N %a" . * inner/* && sha256sum inner/data' first second third

    on node1 sh -c 'mkdir -p /run/source/inner && cd /run/source &&
        head -c 2000001 /dev/urandom >inner/data && chmod 640 inner/data && ln -s inner/data link'

    first=$(device_counter node2 rxe0 rcvd_pkts)
    "${copy[@]}"
    second=$(device_counter node2 rxe0 rcvd_pkts)
    "${copy[@]}"
    third=$(device_counter node2 rxe0 rcvd_pkts)

    equal "$(on node2 sh -c "$describe" /run/copy)" "$(on node1 sh -c "$describe" /run/source)"
    ((second - first > 2000001 / 4096 && third - second < 2000001 / 4096 / 2))
    on_all rm -rf /run/source /run/copy
}
