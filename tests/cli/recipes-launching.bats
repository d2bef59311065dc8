# The recipes for OpenMP and CMake, run from the manual's own text.
# tests/run: no sanitizers

load ../support/common
load ../support/recipes

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin
    ln -s "$(command -v mpicc.mpich)" bin/mpicc
    PATH=$PWD/bin:$PATH
}

@test "the OpenMP recipe gives each thread a processor of its own" {
    local first second

    read -r first second < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
    block openmp c >hybrid.c
    printf '%s\n' a b >hosts

    # Whatever this machine is, hwloc is told that two of its processors are a package's cores.
    HWLOC_SYNTHETIC="package:1 core:2 pu:1(indexes=$first,$second)" HWLOC_THISSYSTEM=1 \
        HYDRA_LAUNCHER=fork run -0 --separate-stderr bash -ec "$(block openmp sh)"
    equal "$(sort <<<"$output")" "$(for rank in 0 1; do
        printf "rank $rank of 2, thread %s: cpu %s\n" 0 "$first" 1 "$second"
    done)"
}

@test "the CMake recipe runs its test under oobrun" {
    block cmake cmake >CMakeLists.txt
    block cmake c >allreduce.c

    run -0 bash -ec "$(block cmake sh)"
    contains "$output" '100% tests passed, 0 tests failed out of 1'
    contains "$(<build/Testing/Temporary/LastTest.log)" 'oobrun" "-n" "3" "--timeout" "5m"'
}
