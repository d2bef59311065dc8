# Jobs and pings on hosts that have no RDMA device.

load ../support/hosts
load ../support/sizes

setup() {
    hosts_up 2
}

teardown() {
    hosts_down
}

@test "MPICH's allreduce runs through sshd over UDP, which is chosen without a word" {
    cd "$BATS_TEST_TMPDIR"
    mpicc.mpich -o allreduce "$TOP/examples/allreduce.c" "$TOP/tests/support/mpich-finalize.c"
    hosts_sshd

    run -0 on node1 env UCX_TLS=tcp,self oobrun -H node1:2,node2:2 -n 4 ./allreduce
    equal "$output" "world 4 hosts 2 sum 6"
    json_holds "$(on node2 nstat -jasz Udp6InDatagrams UdpInDatagrams)" '.kernel | add > 5'
}

@test "UDP carries all sizes at an Ethernet MTU of 9000" {
    check_sizes udp 8972 '.registrations == 0'
}

@test "UDP carries all sizes with 5% loss at an Ethernet MTU of 1500" {
    on_all ip link set eth0 mtu 1500
    lose 5
    check_sizes udp 1472 '.retransmits > 0'
}

@test "a job on 64 virtual hosts runs each rank once" {
    # shellcheck disable=SC2016 # for the ranks' shell
    run -0 on node1 oobrun --rsh virtual-ssh --iface lo -H 'v[0-63]' sh -c 'echo "$PMI_RANK $(hostname)"'
    equal "$(sort -n <<<"$output")" "$(seq 0 63 | sed 's/.*/& v&/')"
}

@test "the quickstart runs on four virtual hosts" {
    run -0 on node1 "$TOP/examples/quickstart"
    contains "$output" "world 4 hosts 4 sum 6"
}
