# What must hold for every MPI. A bats file sets MPICC and calls these from its tests.
# shellcheck disable=SC2154 # bats sets status and output

# shellcheck source=launch.bash
source "${BASH_SOURCE[0]%/*}/launch.bash"

# Where tests/install-mpis puts them. Their compilers would look for conda's own gcc.
export MPIS=${OOB_MPIS:-$HOME/.cache/oob/mpi} OMPI_CC=gcc MPICH_CC=gcc

# conda-forge's MPICH leaves the way to its library out of a program.
compile() {
    local flags=()

    [[ $MPICC != /* ]] || flags=("-Wl,-rpath,${MPICC%/bin/*}/lib")
    "$MPICC" -o "$BATS_FILE_TMPDIR/$(basename "$1" .c)" "$1" "${flags[@]}"
}

# MORE_PROGRAMS names others of this folder that a file needs.
setup_file() {
    local program

    compile "$TOP/examples/allreduce.c"
    for program in scenes ${MORE_PROGRAMS-}; do
        compile "$TOP/tests/cli/mpi/$program.c"
    done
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

# One job for all, since each costs seconds.
knows_its_job() {
    prints "leaders 0 1 0
appnum 0 1 1
universe 6 6 6
published 1 1 1
unpublished 0 0 0" -H a:3,b:3 --map-by node \
        -n 1 scenes leaders appnum universe names : \
        -n 2 scenes leaders appnum universe names
}

# Open MPI's alone.
knows_where_it_is_bound() {
    HWLOC_SYNTHETIC="package:2 core:2 pu:1" \
        prints $'packages 0 0 2\ncores 0 1 2' -H a:3 --map-by core --bind-to core scenes locality
}

bears_a_long_tmpdir() {
    local folder

    folder=$BATS_TEST_TMPDIR/long/$(printf '%0200d/' {1..12})
    mkdir -p "$folder"
    TMPDIR=$folder prints "world 4 hosts 2 sum 6" -H a:2,b:2 allreduce
    equal "$(ls -A "$folder")" ""
}
