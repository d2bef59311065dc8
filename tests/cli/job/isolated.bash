# The virtual hosts of launch.bash, on a machine whose network and processes are the test's own.
# shellcheck disable=SC2034 # for endings.bash

# shellcheck source=../../support/hosts.bash
source "${BASH_SOURCE[0]%/*}/../../support/hosts.bash"
# shellcheck source=../../support/endings.bash
source "$SUPPORT/endings.bash"

LAUNCH=(--rsh virtual-ssh --fanout 2 -H "a,b,c,d" --iface lo)
RANK_HOSTS=(node1 node1 node1 node1)
RANK_NAMES=(a b c d)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    hosts_up 1
}

teardown() {
    hosts_down
}
