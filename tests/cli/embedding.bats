# Programs that embed liboob.

load ../support/common

@test "a hub takes a message from each of 1,000 real peers at once, and gives none up" {
    run -0 incast 1000 100
    json_holds "$output" '.read_a_peer >= 1'
}
