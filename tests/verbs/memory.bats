# Users' memory on a real device, through the public API and without privileges.

load ../support/guests

MIB=1048576

# errand LIMIT-KIB NAME [ARGUMENT]: runs the courier from node1 to node2 under a locked-memory limit.
# Its counters are left in $output, and its notices in $stderr. OPTIONS may add variables.
errand() {
    local courier=(prlimit --memlock=$(($1 * 1024)) "${AS_TESTER[@]}"
        env OOB_LINK=ud OOB_PEER_TIMEOUT="$PATIENCE_SECONDS" "${OPTIONS[@]}" courier)

    start server node2 "${courier[@]}" serve
    run -0 --separate-stderr on node1 "${courier[@]}" "$2" "$(first_line server)" "${@:3}"
}

notices() {
    # shellcheck disable=SC2154 # run sets it
    printf '%s' "$stderr"
}

# bats test_tags=hardware
@test "a literal, an empty piece, a read-only file mapping and the heap make one message" {
    # shellcheck disable=SC2016 # for the host's shell
    on node1 sh -c 'head -c $0 /dev/urandom >"$1" && chmod 444 "$1"' $((MIB + 77)) "$SCRATCH/data"

    errand 8192 gather "$SCRATCH/data"
    json_holds "$output" ".registration_failures == 0 and .zero_copy_bytes > 1.5 * $MIB"
    equal "$(notices)" ""
    finish server

    # The literal too is registered once every piece counts as large.
    OPTIONS=(OOB_ZERO_COPY_THRESHOLD=64)
    errand 65536 gather "$SCRATCH/data"
    json_holds "$output" ".registrations == 3 and .zero_copy_bytes > 2 * $MIB + 100"
}

# bats test_tags=hardware
@test "256 MiB pass a limit of 8 MiB without a copy or a word, and the receiver's pool grows" {
    errand 8192 heap 256
    json_holds "$output" ".registrations > 256 / 8 and .registration_failures == 0
        and .zero_copy_bytes > 128 * $MIB"

    # Only the pools stay pinned. Acknowledgements that pile up may have grown the sender's too.
    json_holds "$output" '.pinned_bytes - (.receive_buffers - 64) * 4224 < 560 * 1024'
    equal "$(notices)" ""

    json_holds "$(finish server | tail -n 1)" ".receive_buffers > 64 and .pinned_bytes < 4 * $MIB"
}

@test "at a limit of 64 KiB UD still works, and says the limit, the need and the remedy" {
    errand 64 heap 1
    json_holds "$output" '.pinned_bytes <= 65536'

    contains "$(notices)" "the locked-memory limit on node1 is too low"
    contains "$(notices)" "The limit is 64 KiB, and liboob needs 524 KiB"
    contains "$(notices)" "ulimit -l 8192"
    equal "$(notices | grep -c memlock-too-low)" 1
}

# bats test_tags=hardware
@test "with no locked memory at all, UDP takes over with a notice, unless UD was demanded" {
    OPTIONS=(OOB_LINK=auto)
    errand 0 heap 1
    json_holds "$output" '.pinned_bytes == 0'
    contains "$(notices)" "RDMA cannot be used."

    run -1 on node1 "${AS_TESTER[@]}" prlimit --memlock=0 env OOB_LINK=ud courier serve
    contains "$output" "The limit is 0 KiB"

    run on node1 "${AS_TESTER[@]}" prlimit --memlock=0 oob-info
    contains "$output" "not used: the locked-memory limit is too low"
    contains "$output" "1. udp $(is_hardware || echo eth0)"
}

@test "root is free of the limit, but not as root of a user namespace" {
    local serve=(prlimit --memlock=0 env OOB_LINK=ud courier serve)

    run -1 on node1 unshare --map-root-user "${serve[@]}"
    contains "$output" "The limit is 0 KiB"

    start server node1 "${serve[@]}"
    contains "$(first_line server)" /roce2,
}

# bats test_tags=hardware,quick
@test "new pages at an old address are what is sent" {
    errand 65536 remap
    json_holds "$output" ".registrations == 4 and .zero_copy_bytes >= 4 * $MIB"
}

# bats test_tags=hardware
@test "a fork in mid-message harms neither process" {
    errand 65536 fork
    json_holds "$output" ".registration_failures == 0 and .zero_copy_bytes > 11 * $MIB"
}
