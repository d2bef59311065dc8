# Jobs on four virtual hosts: b is below a, and d below c, so ranks 1 and 3 are two hops away.

# shellcheck source=../../support/common.bash
source "${BASH_SOURCE[0]%/*}/../../support/common.bash"

LAUNCH=(--rsh virtual-ssh --fanout 2 -H "a,b,c,d" --pmi pmi1)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# launch OOBRUN-ARGUMENT...
launch() {
    timeout --kill-after 5 "$PATIENCE_SECONDS" oobrun "${LAUNCH[@]}" "$@"
}

# ranks [OPTION]... SCRIPT: each rank runs the script in bash, with its number in $rank.
ranks() {
    launch "${@:1:$#-1}" bash -c "rank=\$PMI_RANK
        await() { until [[ -e \$1 ]]; do sleep 0.02; done; }
        ${!#}"
}

# reports TOPIC...: $stderr has just those.
reports() {
    has_reports "${stderr-}" "$@"
}
