# MPICH under oobrun. MPICH_MPICC names another one's compiler than Debian's.
# tests/run: no sanitizers

export MPICC=${MPICH_MPICC:-mpicc.mpich}
load mpi/suite

@test "MPICH sums across hosts" { sums_across_hosts; }
@test "MPICH runs as one rank on this host" { runs_alone; }
@test "MPICH knows its hosts, programs and slots, and publishes names" { knows_its_job; }
@test "MPICH's MPI_Abort gives its code, and never 0" { aborts; }
@test "MPICH does not wait for a rank that never calls MPI_Init" { misses_a_rank_before_init; }
@test "MPICH does not wait for a rank that skips MPI_Finalize" { misses_a_finalize; }
@test "MPICH runs with a very long TMPDIR" { bears_a_long_tmpdir; }

@test "MPICH makes communicators in a session" {
    prints "world 4 sum 6 even 2" -H a:2,b:2 scenes session
}

@test "MPICH's last rank decides the status by exit(3), whatever the others make of its death" {
    for _ in 1 2 3; do
        fails 3 "rank 5 on c exited with status 3" -H a:2,b:2,c:2 scenes exit
    done
}
