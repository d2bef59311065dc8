# The guests themselves. When these fail, the fault is not oob's.

load ../support/guests

@test "rdma-core's own UD ping-pong crosses the devices, for a plain user too" {
    start server node2 "${AS_TESTER[@]}" ibv_ud_pingpong -g 1 -n 20 -e
    wait_until on node1 ibv_ud_pingpong -g 1 -n 20 -e node2
    finish server

    (($(device_counter node2 rxe0 rcvd_pkts) >= 20))
}

@test "both users reach the other guest through sshd" {
    equal "$(on node1 ssh node2 hostname)" node2
    equal "$(on node2 "${AS_TESTER[@]}" ssh node1 whoami)" tester
}

@test "a reset undoes faults and ends processes" {
    second_device
    impair eth0 loss 100%
    drop node2 'iifname eth0'
    start sleeper node1 sleep 1000

    guests_reset

    not finish sleeper
    equal "$(on node1 ls /sys/class/infiniband)" rxe0
    equal "$(on node1 ssh node2 hostname)" node2
}
