# What embedders rely on, over UD: the library's thread, their own threads, and fork.

load ../support/guests

@test "the embedding tests pass on UD" {
    local sent

    sent=$(device_counter node1 rxe0 sent_pkts)
    on node1 env OOB_LINK=ud test-embedding
    (($(device_counter node1 rxe0 sent_pkts) > sent + 100))
}
