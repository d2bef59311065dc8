# Spawning and connecting, for each MPI that can. A bats file sets MPICC and calls these.
# shellcheck disable=SC2154,SC2016 # bats sets status and output; scripts for an instance

MORE_PROGRAMS="spawner meeting ${MORE_PROGRAMS-}"

# shellcheck source=suite.bash
source "${BASH_SOURCE[0]%/*}/suite.bash"

# No rank of these jobs is on c.
export SPAWN_HOST=c SPAWN_FOLDER=$BATS_FILE_TMPDIR/below

spawns() {
    mkdir -p "$SPAWN_FOLDER"
    prints "merge: 2 children; 0 of 2 with <two words> <x=y> among 4; \
1 of 2 with <two words> <x=y> among 4
multiple: 2 children; app 0 on c; app 1 in $SPAWN_FOLDER
nest: 1 children; 1 children; grandchild
concurrent: 2 met their child" -H a,b,c -n 2 spawner merge multiple nest concurrent
}

survives_a_spawn_that_cannot_start() {
    run -0 --separate-stderr launch -H a,b,c -n 1 spawner missing nowhere there
    equal "$output" $'missing: refused\nnowhere: refused\nthere: 1 children; app 0 on c'
    contains "$stderr" no-such-program
    contains "$stderr" no-such-host
}

# spreads KEY VALUE: Open MPI's alone. Both children would fit on b.
spreads() {
    SPAWN_KEY=$1 SPAWN_VALUE=$2 prints "spread: 2 children; app 0 on b; app 0 on c" \
        -H a,b:2,c -n 1 spawner spread
}

fails_with_its_child() {
    run -5 --separate-stderr launch -H a,b -n 1 spawner fail
    contains "$stderr" "the child gives up"
}

# If the child is quick, the spawn itself fails, and MPI aborts.
misses_a_child_that_skips_init() {
    run ! --separate-stderr launch -H a,b -n 1 spawner stranger
    ((status != 124))
    contains "$stderr" "ended before MPI_Init"
}

# Open MPI's alone. The port is that of a job that has ended.
cannot_meet_outside_an_instance() {
    cd "$BATS_TEST_TMPDIR" || return
    run ! --separate-stderr launch -n 1 meeting accept port
    has_reports "$stderr" accept-unreachable rank-aborted
    run ! --separate-stderr launch -n 1 meeting connect port
    has_reports "$stderr" connect-unreachable rank-aborted
    contains "$stderr" "oob start"
}

# in_instance HOSTS SCRIPT
in_instance() {
    isolated timeout "$PATIENCE_SECONDS" oob start --launcher fork -H "$1" sh -c "$2" </dev/null
}

# Host b has a rank of each job, and so two servers.
meets_another_job() {
    run -0 in_instance a,b:2,c 'oobrun -H a:1,b:1 meeting accept & oobrun -H b:1,c:1 meeting connect
        wait $! && oobrun -n 1 spawner there'
    equal "$(sort <<<"$output")" $'accept heard 2\nconnect heard 20\nthere: 1 children; app 0 on c'
}
