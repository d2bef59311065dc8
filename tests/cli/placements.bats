# Made-up machines and command lines, placed by oobrun and by the launchers that it stands in for.
# tests/run: no sanitizers
# tests/run: needs tests/install-mpis

load ../support/common

same_as() {
    isolated timeout 600 "$BATS_TEST_DIRNAME/compare-placements" "$@"
}

@test "ranks are placed and bound as by mpirun 4" { same_as mpirun-4 mpirun.openmpi 25; }
@test "ranks are placed and bound as by Hydra" { same_as hydra mpiexec.hydra 40; }

@test "ranks are placed and bound as by mpirun 5" {
    same_as mpirun-5 "${OOB_MPIS:-$HOME/.cache/oob/mpi}/open-mpi-5/bin/mpirun" 40
}
