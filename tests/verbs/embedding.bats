# What embedders rely on, over UD: the library's thread, their own threads, fork and ranks.

load ../support/guests

# bats test_tags=hardware
@test "the embedding tests pass on UD" {
    local sent

    is_hardware || sent=$(device_counter node1 rxe0 sent_pkts)
    on node1 env OOB_LINK=ud test-embedding
    is_hardware || (($(device_counter node1 rxe0 sent_pkts) > sent + 100))
}

# bats test_tags=hardware
@test "a hub takes a large message from each of 40 peers at once" {
    run -0 on node1 env OOB_LINK=ud incast 40 100000
    json_holds "$output" '.read_a_peer >= 100000 / 4096'
}

# bats test_tags=hardware
@test "the coordinator example keeps workers that compute past the time-out" {
    run -0 on node1 oobrun --link ud -H "$NODE1:2,$NODE2:1" -x OOB_LINK=ud coordinator 2 6000
    equal "$output" "2 tasks done by 2 workers, total 2147450881"
}
