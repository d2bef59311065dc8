# The wrapper from the recipe for containers lets ranks use the RDMA device.

load ../support/guests
load ../support/recipes

@test "ranks in containers reach one another over UD" {
    cd "$BATS_TEST_TMPDIR"
    ln -s / image
    block containers bash >in-image
    chmod +x in-image

    run -0 on node1 oobrun -H node1,node2 -x OOB_LINK=ud ./in-image "$OOB_BUILD/coordinator" 1
    contains "$output" "1 tasks done by 1 workers"
}
