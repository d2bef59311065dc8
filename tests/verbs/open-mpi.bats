# Open MPI on the guests, with PMIx's traffic between the hosts on UD queue pairs.

load ../support/guests

@test "Open MPI's allreduce runs through sshd, with its wire-up on the device alone" {
    cd "$BATS_TEST_TMPDIR"
    mpicc.openmpi -o allreduce "$TOP/examples/allreduce.c"
    for host in $HOSTS; do
        drop "$host" 'udp dport != 4791'
    done
    before=$(device_counter node2 rxe0 sent_pkts)

    # Open MPI's own messages stay on TCP, so all that the device counts is oob's.
    run -0 --separate-stderr on node1 oobrun --link ud -H node1:2,node2:2 \
        --mca pml ob1 --mca btl self,vader,tcp --mca osc sm ./allreduce
    equal "$output" "world 4 hosts 2 sum 6"
    equal "${stderr-}" ""
    (($(device_counter node2 rxe0 sent_pkts) > before + 5))
    equal "$(dropped node2)" 0
}

@test "Open MPI spawns a child on the other guest, with their meeting on the device alone" {
    cd "$BATS_TEST_TMPDIR"
    mpicc.openmpi -o spawner "$TOP/tests/cli/mpi/spawner.c"
    for host in $HOSTS; do
        drop "$host" 'udp dport != 4791'
    done

    run -0 --separate-stderr on node1 oobrun --link ud -H node1,node2 -n 1 -x SPAWN_HOST=node2 \
        --mca pml ob1 --mca btl self,tcp --mca osc sm ./spawner there
    equal "$output" "there: 1 children; app 0 on node2"
    equal "$(dropped node2)" 0
}

@test "a rank that leaves before init is missed across UD" {
    run -1 on node1 oobrun --link ud -H node1,node2 \
        -n 1 "$TOP/tests/cli/mpi/pmi-shell" 'init; barrier' : -n 1 true
    contains "$output" "rank 1 on node2 ended before MPI_Init"
}
