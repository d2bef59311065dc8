# Where the ranks of a training job meet, between hosts made of namespaces.

load ../support/hosts

setup() {
    hosts_up 3
    hosts_sshd
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    hosts_down
}

@test "the meeting point is on the hosts' own network, past bridges and a name that leads to loopback" {
    local host

    for host in $HOSTS; do
        on "$host" ip -batch - <<LINKS
address del 10.77.1.${host#node}/24 dev eth0
address add 172.17.0.1/16 dev eth0
address add 10.244.${host#node}.1/24 dev eth0
address add 10.77.1.${host#node}/24 dev eth0
LINKS
        on "$host" sh -c "{ echo 127.0.1.1 $host; grep -vw $host /etc/hosts; } >/run/new && cat /run/new >/etc/hosts"
    done

    run -0 on node1 timeout "$PATIENCE_SECONDS" oobrun -H node1,node2,node3 --rank-env "$SUPPORT/meet"
    equal "$output" '3 ranks met at 10.77.1.1'
    run -0 on node1 timeout "$PATIENCE_SECONDS" oobrun -H node3,node2 --rank-env printenv MASTER_ADDR GLOO_SOCKET_IFNAME
    equal "$(sort <<<"$output" | xargs)" '10.77.1.3 10.77.1.3 eth0 eth0'
}
