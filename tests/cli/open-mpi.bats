# Open MPI under oobrun. OPEN_MPI_MPICC names another one's compiler than Debian's.
# tests/run: no sanitizers

export MPICC=${OPEN_MPI_MPICC:-mpicc.openmpi}
load mpi/suite

@test "Open MPI sums across hosts" { sums_across_hosts; }
@test "Open MPI runs as one rank on this host" { runs_alone; }
@test "Open MPI knows its hosts, programs and slots, and publishes names" { knows_its_job; }
@test "Open MPI's MPI_Abort gives its code, and never 0" { aborts; }
@test "Open MPI does not wait for a rank that never calls MPI_Init" { misses_a_rank_before_init; }
@test "Open MPI does not wait for a rank that skips MPI_Finalize" { misses_a_finalize; }
@test "Open MPI knows where its ranks are bound" { knows_where_it_is_bound; }
@test "Open MPI runs with a very long TMPDIR" { bears_a_long_tmpdir; }

@test "Open MPI fetches addresses on demand when told not to collect them" {
    prints "world 4 hosts 2 sum 6" -H a:2,b:2 \
        --mca pmix_base_async_modex 1 --mca pmix_base_collect_data 0 allreduce
}

@test "Open MPI takes its topology from the launcher, which finds it once for all jobs" {
    cd "$BATS_TEST_TMPDIR"
    mkdir libraries

    # With that file, a shell could not load hwloc to find it again.
    LD_LIBRARY_PATH=$PWD/libraries run -0 isolated oob start --launcher fork -H a:2 sh -ec '
        oobrun env OMPI_MCA_hwloc_base_verbose=1 allreduce
        touch libraries/libhwloc.so.15
        oobrun -n 1 pmi-shell "init; get PMI_hwloc_xmlfile | xargs grep -c type=.Machine; finalize"'
    equal "$(grep -c 'loading topology from XML' <<<"$output")" 2
    contains "$output" "world 2 hosts 1 sum 1"
    equal "${lines[-1]}" 1
}

@test "Open MPI connects two ranks through a port" {
    prints "met 2 -1 0" -H a,b,c scenes connect
}

@test "Open MPI's own explanation of a failure is shown" {
    run ! launch -H a,b --mca pml ob1 --mca btl self allreduce
    contains "$output" "unable to reach each other"
}

@test "mpi4py sums across hosts" {
    prints "world 4 hosts 2 sum 6" -H a:2,b:2 /usr/bin/python3 "$TOP/tests/cli/mpi/allreduce.py"
}

@test "an aborted Open MPI job leaves no file behind" {
    export TMPDIR=$BATS_TEST_TMPDIR/tmp
    mkdir "$TMPDIR"

    # shellcheck disable=SC2016 # for the inner shell
    run -0 isolated sh -c 'mount -t tmpfs tmpfs /dev/shm
        oobrun --launcher fork -H a:2,b:2 scenes abort 3 2>/dev/null
        echo "status $?"; find /dev/shm "$TMPDIR" -mindepth 1'
    equal "$output" "status 3"
}
