# Jobs where ssh gets through and nothing else does.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/hosts

setup() {
    hosts_up 3
    hosts_sshd
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    hosts_down
}

pass_only_tcp() {
    local host

    for host in "$@"; do
        drop "$host" 'iifname eth0 meta l4proto udp'
    done
}

all_is_clean() {
    local host

    for host in $HOSTS; do
        wait_until not on "$host" pgrep -x 'oobd|tail|ssh' || return
    done
}

@test "behind a firewall, input, files and output cross two tunnels whole, amid a login's chatter" {
    pass_only_tcp node1 node2 node3
    echo 'echo Welcome; while echo chatter; do sleep 0.01; done &' >"$HOSTS_FOLDER/home/.bashrc"
    head -c 3000000 /dev/urandom | base64 >data
    cp data input

    on node1 oobrun --fanout 1 -H node2,node3 --stdin 1 --preload data \
        sh -c '[ "$OOB_RANK" = 0 ] || cat - "$OOB_PRELOAD_DIR/data"' <input >out 2>errors
    cmp out <(cat data data)
    has_reports "$(<errors)" ssh-tunnel
    all_is_clean
}

@test "behind a firewall, a job that keeps going loses no more than the daemon that dies" {
    pass_only_tcp node1 node2 node3
    start job node1 oobrun --keep-going --fanout 1 -H node2,node3 \
        sh -c 'touch up-$OOB_RANK; until [ -e go ]; do sleep 0.05; done; hostname'
    wait_until test -e up-0 -a -e up-1
    on node2 sh -c 'kill -KILL $(pgrep -x oobd)'
    wait_until grep -q "lost the daemon on node2" job.err
    touch go

    run -125 --separate-stderr finish job
    equal "$output" node3
    all_is_clean
}

@test "an MPI job runs though oobrun starts every daemon, and its own host comes last" {
    pass_only_tcp node1 node2 node3
    mpicc.mpich -o allreduce "$TOP/examples/allreduce.c" "$TOP/tests/support/mpich-finalize.c"

    run -0 --separate-stderr on node1 env UCX_TLS=tcp,self \
        oobrun --start-from-root --fanout 1 -H node2,node3,node1 ./allreduce
    equal "$output" "world 3 hosts 3 sum 3"
}

@test "a host whose own address means nothing to the others is reached" {
    on node1 ip address del 10.77.1.1/24 dev eth0
    on node1 ip address add 192.168.77.1/32 dev eth0
    on node1 ip route add 10.77.1.0/24 dev eth0
    on node1 nft -f - <<END
add table ip cloud
add chain ip cloud leaving { type nat hook postrouting priority srcnat; }
add rule ip cloud leaving oifname eth0 snat to 10.77.1.1
END
    on node2 ip neighbour add 10.77.1.1 dev eth0 lladdr "$(on node1 ip -j link show eth0 | jq -r '.[0].address')"
    drop node1 'meta nfproto ipv6'

    run -0 on node1 oobrun -H node2 hostname
    contains "$output" node2
    has_reports "$output" ssh-tunnel
}

@test "an idle tunnel lasts, and a silent one is given up on both sides" {
    pass_only_tcp node2
    start job node1 oobrun --peer-timeout 2 -H node2 sh -c 'sleep 3; touch idled; exec tail -f /dev/null'
    wait_until test -e idled
    on switch ip link set node2-0 nomaster

    run -125 finish job
    contains "$output" "node2 stopped answering node1"
    all_is_clean
}
