# MPICH 5 under oobrun.
# tests/run: no sanitizers
# tests/run: needs tests/install-mpis

load mpi/dynamic
export MPICC=$MPIS/mpich-5/bin/mpicc

@test "MPICH 5 knows its hosts, programs and slots, and publishes names" { knows_its_job; }

@test "MPICH 5's MPI_Abort gives its code" {
    fails 7 "rank 1 on b aborted the job with code 7" -H a,b scenes abort 7
}

@test "MPICH 5 makes communicators in a session" {
    prints "world 3 sum 3 even 2" -H a:2,b:1 scenes session
}

@test "MPICH 5 spawns: with arguments, a host and a folder, nested and at once" { spawns; }
@test "MPICH 5 gets an error for a spawn that cannot start" { survives_a_spawn_that_cannot_start; }
@test "an MPICH 5 job has its child's output and status" { fails_with_its_child; }
@test "MPICH 5 does not wait for a child that skips MPI_Init" { misses_a_child_that_skips_init; }

# On UCX, this build cannot open a port under any launcher.
@test "two MPICH 5 jobs of an instance meet, and one spawns there" {
    MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp meets_another_job
}

@test "MPICH 5 spawns a program from the path that it names" {
    mkdir -p "$SPAWN_FOLDER"
    cp "$BATS_FILE_TMPDIR/spawner" "$SPAWN_FOLDER/hidden"
    prints "path: 1 children; found" -H a,b -n 1 spawner path
}

@test "MPICH 5 is not left waiting for a dead rank by --with-ft ulfm" {
    run -1 --separate-stderr launch --with-ft ulfm -H a,b scenes leave
    has_reports "${stderr-}" ulfm-unsupported
}
