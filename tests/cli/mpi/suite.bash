# What must hold for every MPI. A bats file sets MPICC and calls these from its tests.
# shellcheck disable=SC2154 # bats sets status and output

# shellcheck source=launch.bash
source "${BASH_SOURCE[0]%/*}/launch.bash"

setup_file() {
    "$MPICC" -o "$BATS_FILE_TMPDIR/allreduce" "$TOP/examples/allreduce.c"
    "$MPICC" -o "$BATS_FILE_TMPDIR/scenes" "$TOP/tests/cli/mpi/scenes.c"
}

# prints OUTPUT ARGUMENT...: the job succeeds with just that output.
prints() {
    run -0 --separate-stderr launch "${@:2}"
    equal "$output" "$1"
    equal "${stderr-}" ""
}

# fails STATUS REPORT ARGUMENT...: the job ends with that status and that one report.
fails() {
    run "-$1" --separate-stderr launch "${@:3}"
    contains "${stderr-}" "oobrun: $2"
    equal "$(oob_reports)" 1
}

sums_across_hosts() {
    prints "world 5 hosts 3 sum 10" -H a:2,b:1,c:2 allreduce
}

runs_alone() {
    prints "world 1 hosts 1 sum 0" -n 1 allreduce
}

knows_its_neighbours() {
    prints "leaders 0 1 0 1 0" -H a:3,b:2 --map-by node scenes leaders
}

knows_its_program() {
    prints "appnum 0 1 1 2" -H a:2,b:2 -n 1 scenes appnum : -n 2 scenes appnum : -n 1 scenes appnum
}

publishes_names() {
    prints $'published 1 1 1\nunpublished 0 0 0' -H a,b,c scenes names
}

aborts() {
    fails 7 "rank 2 on c aborted the job with code 7" -H a,b,c scenes abort 7
    fails 1 "rank 2 on c aborted the job with code 256" -H a,b,c scenes abort 256
}

misses_a_rank_before_init() {
    fails 1 "rank 2 on c ended before MPI_Init" -H a,b,c -n 2 allreduce : -n 1 true
    fails 1 "rank 1 on a ended before MPI_Init" -H a:2 -n 1 allreduce : -n 1 true
}

misses_a_finalize() {
    fails 1 "rank 2 on c ended without MPI_Finalize" -H a,b,c scenes leave
}

# refuses_to_spawn WORDS: the job fails by itself, and says so.
refuses_to_spawn() {
    run --separate-stderr launch -H a,b scenes spawn
    ((status != 0 && status != 124))
    contains "${stderr-}" "oobrun: rank 1 on b "
    contains "${stderr-}" "$1"
}

bears_a_long_tmpdir() {
    local folder

    folder=$BATS_TEST_TMPDIR/long/$(printf '%0200d/' {1..12})
    mkdir -p "$folder"
    TMPDIR=$folder prints "world 4 hosts 2 sum 6" -H a:2,b:2 allreduce
    equal "$(ls -A "$folder")" ""
}
