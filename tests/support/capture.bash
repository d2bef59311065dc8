# Records what crosses the network of hosts.bash.

# capture_start FILE
capture_start() {
    start capture switch tcpdump -i net0 -Z root --immediate-mode -U -B 32768 -w "$1"
    wait_until grep -q listening "$BATS_TEST_TMPDIR/capture.err"
}

# capture_end FILE: ends it once a last packet, sent in the clear, is on record.
capture_end() {
    on node1 bash -c 'echo end-of-capture >/dev/udp/10.77.1.2/9'
    wait_until grep -qaF end-of-capture "$1"
    signal capture TERM
    finish capture &>/dev/null
    grep -q '^0 packets dropped by kernel' "$BATS_TEST_TMPDIR/capture.err"
}
