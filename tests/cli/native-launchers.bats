# The MPI test programs under each MPI's own launcher, on one host. This shows that the answers which
# the other files expect of oobrun are the MPI's, and that no program passes by doing nothing.
# tests/run: no sanitizers
# tests/run: needs tests/install-mpis

load mpi/suite

setup_file() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
}

# says LAUNCHER PROGRAM WORD...: what three ranks print.
says() {
    # shellcheck disable=SC2086 # the launcher's options are words
    isolated timeout --kill-after 5 "$PATIENCE_SECONDS" $1 -n 3 "${@:2}" </dev/null
}

# agrees MPI LAUNCHER
agrees() {
    export MPICC=$MPIS/$1/bin/mpicc
    local launcher=$MPIS/$1/bin/$2

    compile "$TOP/tests/cli/mpi/scenes.c"
    compile "$TOP/tests/cli/mpi/spawner.c"
    equal "$(says "$launcher" scenes appnum names reorder)" "appnum 0 0 0
published 1 1 1
unpublished 0 0 0
neighbours 2 2 2"
    equal "$(says "$launcher" scenes session)" "world 3 sum 3 even 2"
    equal "$(says "$launcher" spawner merge)" "merge: 2 children; \
0 of 2 with <two words> <x=y> among 5; 1 of 2 with <two words> <x=y> among 5"
}

@test "the programs give the same answers under mpirun 5" {
    agrees open-mpi-5 "mpirun --oversubscribe"
}

@test "the programs give the same answers under Hydra 5" {
    MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp agrees mpich-5 mpiexec
}
