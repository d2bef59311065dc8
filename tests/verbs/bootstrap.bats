# A real MPI job whose whole bootstrap travels on UD queue pairs.

load ../support/guests

@test "MPICH's allreduce runs through sshd, with its control traffic on the device alone" {
    cd "$BATS_TEST_TMPDIR"
    mpicc.mpich -o allreduce "$TOP/examples/allreduce.c" "$TOP/tests/support/mpich-finalize.c"
    for host in $HOSTS; do
        drop "$host" 'udp dport != 4791'
        equal "$(device_counter "$host" rxe0 rcvd_pkts)" 0
    done

    # MPICH's own messages stay on TCP, so all that the device counts is oob's.
    run -0 --separate-stderr on node1 env UCX_TLS=tcp,self,sm \
        oobrun --link ud -H node1:2,node2:2 -n 4 ./allreduce
    equal "$output" "world 4 hosts 2 sum 6"
    equal "${stderr-}" ""

    for host in $HOSTS; do
        (($(device_counter "$host" rxe0 sent_pkts) > 5 && $(device_counter "$host" rxe0 rcvd_pkts) > 5))
        equal "$(dropped "$host")" 0
    done
}

@test "the quickstart runs on the guests" {
    run -0 "$TOP/examples/quickstart" --softroce
    contains "$output" "world 4 hosts 2 sum 6"
    [[ $output =~ rcvd_pkts\ [1-9] ]]
}
