# Open MPI 5 under oobrun.
# tests/run: no sanitizers
# tests/run: needs tests/install-mpis

export MORE_PROGRAMS=survivors
load mpi/dynamic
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

@test "Open MPI 5 spawns: with arguments, a host and a folder, nested and at once" { spawns; }
@test "Open MPI 5 gets an error for a spawn that cannot start" { survives_a_spawn_that_cannot_start; }
@test "Open MPI 5 spawns by node" { spreads map_by node; }
@test "two Open MPI 5 jobs of an instance meet, and one spawns there" { meets_another_job; }
@test "Open MPI 5 jobs outside an instance are told to use one" { cannot_meet_outside_an_instance; }

@test "with --with-ft ulfm, survivors hear of a dead rank, shrink and finish" {
    run -0 --separate-stderr launch --with-ft ulfm -H a,b:2 survivors rank
    equal "$output" "2 of 3 heard of it"
    contains "${stderr-}" "rank 2 on b "
}

@test "with --with-ft ulfm, survivors hear of a dead host, shrink and finish" {
    run -0 --separate-stderr launch --with-ft ulfm -H a,b,c survivors host
    equal "$output" "2 of 3 heard of it"
}

@test "--pmix-library chooses the server's libpmix" {
    local library

    library=$(realpath "$(pkg-config --variable=libdir pmix)/libpmix.so.2")
    # shellcheck disable=SC2016 # for the rank
    prints $'world 1 hosts 1 sum 0\n'"$library" --pmix-library "$library" -n 1 \
        sh -c 'allreduce; grep -o "/.*/libpmix.so.*" /proc/$PPID/maps | uniq'
}
