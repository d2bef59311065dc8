# The Soft-RoCE guests, for the bats files that tests/verbs/run runs. Bats itself stays on this
# machine. See cluster.bash for what tests can do, and softroce/run for what a guest has.
#
#   load ../support/guests
#
# This defines teardown, which ends the test's processes and restores the network. Only the device
# rxe0 exists at first; second_device adds rxe1.
#
# tests/hardware/run runs the tests tagged `hardware` on two real hosts instead. Such a test needs
# no root, changes nothing on a host, and sends only to $NODE1 and $NODE2.

# Emulation is slow.
: "${PATIENCE_SECONDS:=180}"

# shellcheck source=cluster.bash
source "${BASH_SOURCE[0]%/*}/cluster.bash"

HOSTS=$(seq -s ' ' -f node%g "${SOFTROCE_GUESTS:-2}")

# What oobrun calls the hosts, the most that a datagram holds, and a folder that a host can write.
# shellcheck disable=SC2034 # for the tests
NODE1=node1 NODE2=node2 UD_PAYLOAD=4096 SCRATCH=/run

# Put before a command, runs it as the user tester: on node1 "${AS_TESTER[@]}" prlimit ... PROGRAM
# shellcheck disable=SC2034 # for the tests
AS_TESTER=(setpriv --reuid 7700 --regid 7700 --clear-groups env HOME=/run/home/tester USER=tester)

on() {
    on-guest "$@"
}

second_device() {
    second_network
    on_all sh -c 'rdma link add rxe1 type rxe netdev eth1 && chmod a+rw /dev/infiniband/*'
}

# impair DEVICE NETEM-OPTION...: on every host, such as `impair eth0 loss 5%`.
impair() {
    on_all tc qdisc replace dev "$1" root netem limit 100000 "${@:2}"
}

# device_counter HOST DEVICE NAME: one of the kernel's own, such as sent_pkts or rcvd_pkts.
device_counter() {
    on "$1" rdma -j statistic show link "$2/1" | jq -e ".[0].$3"
}

reset_guest() {
    timeout "$PATIENCE_SECONDS" ssh -F "$SOFTROCE/ssh_config" -n "$1" /usr/local/sbin/guest reset ||
        fail "cannot reset $1: $(tail -n 40 "$SOFTROCE/$1.console")"
}

guests_reset() {
    local host resets=() reset

    show_started
    for host in $HOSTS; do
        reset_guest "$host" &
        resets+=($!)
    done
    for reset in "${resets[@]}"; do
        wait "$reset" || return
    done
}

teardown() {
    guests_reset
}

is_hardware() {
    [[ ${HARDWARE_WORK-} ]]
}

if is_hardware; then
    # shellcheck source=named-hosts.bash
    source "$SUPPORT/named-hosts.bash"
fi
