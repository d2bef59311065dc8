# Hosts made of namespaces, each with its own network, name, processes, /run and /etc/hosts, and
# wired to a switch that leads nowhere else. Needs root. See cluster.bash for what tests can do.
#
#   load ../support/hosts
#   setup() { hosts_up 3; }
#   teardown() { hosts_down; }

# shellcheck source=cluster.bash
source "${BASH_SOURCE[0]%/*}/cluster.bash"

# `switch` is a host too. Its bridges net0 and net1 have the ports node1-0, node1-1 and so on.
on() {
    local holder

    holder=$(<"$HOSTS_FOLDER/$1.pid")
    nsenter --target "$holder" --net --uts --mount --pid="/proc/$holder/ns/pid_for_children" \
        env --chdir="$PWD" --unset=OOB_IFACE "${@:2}"
}

# The first process of a host, which then stays to reap orphans.
host_init() {
    set -e
    hostname "$1"
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    cp "$HOSTS_FOLDER/hosts" /run/hosts
    mount --bind /run/hosts /etc/hosts
    echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
    ip link set lo up
    touch "$HOSTS_FOLDER/$1.ready"
    sleep infinity &
    wait
}

add_host() {
    setpriv --pdeathsig KILL unshare --net --uts --pid --fork --kill-child --mount-proc \
        bash -c "$(declare -f host_init); host_init $1" </dev/null >/dev/null 3>&- &
    echo $! >"$HOSTS_FOLDER/$1.pid"
    disown
}

plug_in() {
    local host=$1 network switch

    switch=$(<"$HOSTS_FOLDER/switch.pid")
    for network in 0 1; do
        nsenter --target "$switch" --net ip -batch - <<EOF
link add $host-$network mtu 9000 type veth peer eth$network mtu 9000 netns $(<"$HOSTS_FOLDER/$host.pid")
link set $host-$network master net$network up
EOF
    done
    on "$host" ip -batch - <<EOF
address add 10.77.1.${host#node}/24 dev eth0
link set eth0 up
EOF
}

is_forwarding() {
    on switch bridge link show dev "$1-0" | grep -q 'state forwarding'
}

# hosts_up COUNT: from setup or setup_file, and not in a subshell, whose end would end the hosts.
hosts_up() {
    local host

    HOSTS=$(seq -s ' ' -f 'node%g' "$1")
    HOSTS_FOLDER=$(mktemp -d "$BATS_FILE_TMPDIR/hosts.XXXXXX")
    export HOSTS HOSTS_FOLDER

    printf '127.0.0.1 localhost\n::1 localhost\n' >"$HOSTS_FOLDER/hosts"
    for host in $HOSTS; do
        echo "10.77.1.${host#node} $host"
    done >>"$HOSTS_FOLDER/hosts"

    for host in switch $HOSTS; do
        add_host "$host"
    done
    for host in switch $HOSTS; do
        wait_until test -e "$HOSTS_FOLDER/$host.ready"
    done

    printf 'link add net%s up type bridge mcast_snooping 0\n' 0 1 | on switch ip -batch -
    for host in $HOSTS; do
        plug_in "$host"
    done
    for host in $HOSTS; do
        wait_until is_forwarding "$host"
    done
}

# Ends the hosts and every process on them.
hosts_down() {
    local host

    show_started
    for host in switch $HOSTS; do
        kill -KILL "$(<"$HOSTS_FOLDER/$host.pid")"
    done
}

# Starts OpenSSH on every host, after which a plain `ssh node2` works from each. A login has a bare
# PATH and the home folder $HOSTS_FOLDER/home, where a test may put a .bashrc. Arguments go to sshd.
hosts_sshd() {
    local host folder=$HOSTS_FOLDER/ssh

    "$SUPPORT/configure-ssh" "$folder"
    printf 'SetEnv "ASAN_OPTIONS=%s" "LSAN_OPTIONS=%s" "UBSAN_OPTIONS=%s"\n' \
        "${ASAN_OPTIONS-}" "${LSAN_OPTIONS-}" "${UBSAN_OPTIONS-}" >>"$folder/sshd_config"
    mkdir "$HOSTS_FOLDER/home"
    sed "/^root:/c root:*:0:0:root:$HOSTS_FOLDER/home:/bin/bash" /etc/passwd >"$HOSTS_FOLDER/passwd"

    for host in $HOSTS; do
        on "$host" mount --bind "$folder" /etc/ssh
        on "$host" mount --bind "$HOSTS_FOLDER/passwd" /etc/passwd
        on "$host" mkdir /run/sshd
        on "$host" /usr/sbin/sshd -E "$HOSTS_FOLDER/$host.sshd.log" "$@" 3>&-
        wait_until on "$host" test -s /run/sshd.pid
    done
}
