# Spawning and connecting with Debian's Open MPI. OPEN_MPI_MPICC names another one's compiler.
# tests/run: no sanitizers
# shellcheck disable=SC2016 # scripts for an instance

export MPICC=${OPEN_MPI_MPICC:-mpicc.openmpi}
load mpi/dynamic

@test "Open MPI spawns: with arguments, a host and a folder, nested and at once" { spawns; }
@test "Open MPI gets an error for a spawn that cannot start" { survives_a_spawn_that_cannot_start; }
@test "an Open MPI job has its child's output and status" { fails_with_its_child; }
@test "Open MPI does not wait for a child that skips MPI_Init" { misses_a_child_that_skips_init; }
@test "two Open MPI jobs of an instance meet, and one spawns there" { meets_another_job; }
@test "Open MPI jobs outside an instance are told to use one" { cannot_meet_outside_an_instance; }

@test "Open MPI's children are placed and bound as it asks, or else it is told" {
    spreads npernode 1

    export HWLOC_SYNTHETIC="package:2 core:2 pu:1"
    SPAWN_KEY=bind_to SPAWN_VALUE=socket \
        run -0 launch --report-bindings -H a,b:2 -n 1 spawner spread
    equal "$(grep -c 'on b: bound to cpus 0-1 \|on b: bound to cpus 2-3 ' <<<"$output")" 2

    SPAWN_KEY=map_by SPAWN_VALUE=socket run -0 launch -H a,b:2 -n 1 spawner spread
    has_reports "$output" spawn-key-ignored
}

# Open MPI's other ranks would spin meanwhile, so a plain client makes its lookup.
@test "a job of several ranks that accepts in vain is told of instances, and goes on" {
    # shellcheck disable=SC2046 # the flags are words
    cc -o "$BATS_FILE_TMPDIR/pmix-scenes" "$TOP/tests/cli/mpi/pmix-scenes.c" \
        $(pkg-config --cflags --libs pmix)
    run -0 --separate-stderr launch -n 2 pmix-scenes accept
    has_reports "${stderr-}" accept-waits
}

@test "an Open MPI job ends when the one that it is connected to fails" {
    run -0 --separate-stderr in_instance a,b 'oobrun -H a meeting accept & oobrun -H b meeting die
        echo "died $?"; wait $!; echo "other $?"'
    equal "$output" $'died 3\nother 1'
    contains "${stderr-}" "--explain connected-job-failed"
}

@test "mpi4py's pool has a worker for each free slot" {
    prints "sum 285 workers 2 apart True" -H a:2,b -n 1 /usr/bin/python3 "$TOP/tests/cli/mpi/pool.py"
}

@test "an MPICH job and an Open MPI job run side by side in one instance" {
    cd "$BATS_TEST_TMPDIR"
    mpicc.mpich -o mpich-allreduce "$TOP/examples/allreduce.c"

    # Each rank waits until the other job's has started on its host.
    run -0 in_instance a:2,b:2 '
        both="touch \$OOB_HOST.\$1; until test -e \$OOB_HOST.\$2; do sleep 0.1; done; exec \$0"
        oobrun -N 1 sh -c "$both" ./mpich-allreduce mpich open-mpi &
        oobrun -N 1 sh -c "$both" allreduce open-mpi mpich && wait $!'
    equal "$output" $'world 2 hosts 2 sum 1\nworld 2 hosts 2 sum 1'
}
