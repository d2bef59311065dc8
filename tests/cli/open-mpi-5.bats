# Open MPI 5 under oobrun.
# tests/run: no sanitizers
# tests/run: needs tests/install-mpis

load mpi/suite
export MPICC=$MPIS/open-mpi-5/bin/mpicc

@test "Open MPI 5 knows its hosts, programs and slots, and publishes names" { knows_its_job; }
@test "Open MPI 5 knows where its ranks are bound" { knows_where_it_is_bound; }

@test "Open MPI 5 reorders a graph over two hosts" {
    prints "neighbours 2 2 2" -H a:2,b:1 scenes reorder
}

@test "Open MPI 5's MPI_Abort gives its code" {
    fails 7 "rank 1 on b aborted the job with code 7" -H a,b scenes abort 7
}

@test "Open MPI 5 makes communicators in a session, on one host and on two" {
    prints "world 2 sum 1 even 0" -n 2 scenes session
    prints "world 3 sum 3 even 2" -H a:2,b:1 scenes session
}
