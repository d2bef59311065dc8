# Programs that embed liboob.

load ../support/common

HOSTS=(--launcher fork -H "a:2,b:2")

ring_of_four() {
    printf '%s\n' "0 of 4 got 3 from 3" "1 of 4 got 0 from 0" "2 of 4 got 1 from 1" "3 of 4 got 2 from 2"
}

@test "a hub takes a message from each of 1,000 real peers at once, and gives none up" {
    run -0 incast 1000 100
    json_holds "$output" '.read_a_peer >= 1'
}

@test "one call gives each rank a peer for any other, and the rank of any peer" {
    run -0 oobrun "${HOSTS[@]}" ring
    equal "$(sort <<<"$output")" "$(ring_of_four)"
}

@test "ranks may open several such endpoints, and need not close them" {
    run -0 oobrun "${HOSTS[@]}" ring 2
    equal "$(sort <<<"$output")" "$( (ring_of_four && ring_of_four) | sort)"
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 run -0 oobrun "${HOSTS[@]}" ring 2 unclosed
    equal "$(sort -u <<<"$output")" "$(ring_of_four)"
}

@test "outside a job, that call says what is missing" {
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 run -1 ring
    contains "$output" "PMI_FD: the variable is not set"
    contains "$output" "Start the program with oobrun"
}
