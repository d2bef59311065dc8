# An ensemble of MPI jobs on the guests, with all of oob's traffic on UD queue pairs.

load ../support/guests

@test "MPI tasks that span both hosts run one after another on the same daemons" {
    cd "$BATS_TEST_TMPDIR"
    mpicc.openmpi -o allreduce "$TOP/examples/allreduce.c"
    for host in $HOSTS; do
        drop "$host" 'udp dport != 4791'
    done
    before=$(device_counter node2 rxe0 sent_pkts)

    run -0 --separate-stderr on node1 oob each --link ud -H node1,node2 -n 2 --array 1-3 \
        --joblog log --mca pml ob1 --mca btl self,tcp --mca osc sm ./allreduce
    equal "$(uniq -c <<<"$output" | xargs)" "3 world 2 hosts 2 sum 1"
    equal "$(jq -r '"\(.status) \(.hosts)"' log | uniq -c | xargs)" "3 0 node[1-2]"
    (($(device_counter node2 rxe0 sent_pkts) > before + 15))
    equal "$(dropped node2)" 0
}
