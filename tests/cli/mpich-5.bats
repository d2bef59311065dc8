# MPICH 5 under oobrun.
# tests/run: no sanitizers
# tests/run: needs tests/install-mpis

load mpi/suite
export MPICC=$MPIS/mpich-5/bin/mpicc

@test "MPICH 5 knows its hosts, programs and slots, and publishes names" { knows_its_job; }

@test "MPICH 5's MPI_Abort gives its code" {
    fails 7 "rank 1 on b aborted the job with code 7" -H a,b scenes abort 7
}

@test "MPICH 5 makes communicators in a session" {
    prints "world 3 sum 3 even 2" -H a:2,b:1 scenes session
}
