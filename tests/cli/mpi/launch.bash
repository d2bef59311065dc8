# What the tests of PMI-1, PMIx and MPI share.

# shellcheck source=../../support/common.bash
source "${BASH_SOURCE[0]%/*}/../../support/common.bash"

export PATH=$TOP/tests/cli/mpi:$BATS_FILE_TMPDIR:$PATH

# launch ARGUMENT...: oobrun on virtual hosts, in a network of its own since MPI libraries open
# sockets. With this fan-out, the hosts b and c of a,b,c are below an inner daemon.
launch() {
    isolated timeout "$PATIENCE_SECONDS" oobrun --launcher fork --fanout 1 "$@" </dev/null
}

# oob_reports: how many reports the last `run --separate-stderr` printed.
oob_reports() {
    grep -c '^oobrun: ' <<<"${stderr-}" || true
}
