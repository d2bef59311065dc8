# tests/hardware/run, with the guests for the owner's hosts and an ordinary user on each.

load ../support/guests

# An ssh that spares the guests a login for each command. Users own what they make on a shared file
# system, so tester is given what root made here. It also keeps the keys, to look for them later.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin keys
    chmod a+rx . .. ../..
    cat >bin/ssh <<END
#!/bin/bash
chown -R 7700 "\$HARDWARE_WORK"
cp "\$HARDWARE_WORK/oob/key" "$PWD/keys" 2>/dev/null
PATH=$SUPPORT/softroce/bin:/usr/bin # on-guest needs the real ssh
exec on-guest "\$4" prlimit --memlock=unlimited ${AS_TESTER[*]} PATH=/usr/bin bash -c "\$5"
END
    chmod +x bin/ssh
}

# The inner bats must see nothing of the outer.
hardware() {
    env -i PATH="$PWD/bin:/usr/bin:/bin" SOFTROCE="$SOFTROCE" \
        OOB_BUILD="$OOB_BUILD" "$TOP/tests/hardware/run" "$@" 3>&-
}

@test "a quick run tests and measures on UD, and leaves only a report, which has no key" {
    local before report

    before=$(device_counter node2 rxe0 rcvd_pkts)
    run -0 hardware --quick --report report node1 node2
    report=$(<report)

    equal "$(grep -c '^RDMA device rxe0' report)" 2
    equal "$(grep -c '^ok ' report)" 2
    grep -Eq '^ +oob in place +[0-9]' report
    grep -Eq '^ +ib_send_bw +[0-9]' report
    contains "$report" "The tests passed."
    (($(device_counter node2 rxe0 rcvd_pkts) > before + 1000))

    equal "$(echo *)" "bin keys report"
    equal "$(on_all sh -c 'pgrep -u tester; true')" ""
    equal "$(wc -c <keys/key)" 32
    python3 -c 'import base64; key, text = open("keys/key", "rb").read(), open("report", "rb").read()
assert not any(form in text for form in (key, key.hex().encode(), base64.b64encode(key)))'
}

@test "a missing device, an old report and a bad name each stop it with the cause" {
    run -2 hardware --device mlx5_0 --report report node1 node2
    contains "$output" "no RDMA port to use on node1"
    contains "$(<report)" rdma-device-unknown

    run -2 hardware --report report node1 node2
    contains "$output" "File exists"
    run -2 hardware node1 'node2;id'
    contains "$output" "is not a host's name"
    equal "$(echo *)" "bin keys report"
}
