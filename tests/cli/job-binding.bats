# Binding, as the kernel reports it to the ranks. Needs two processors.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

# ON_CPUS=LIST masks OPTION...: the processors of each rank of b, which is below a.
masks() {
    taskset -c "$ON_CPUS" timeout "$PATIENCE_SECONDS" oobrun --rsh virtual-ssh --fanout 1 \
        -H a,b:3 --pmi none "$@" sh -c 'echo $OOB_RANK $(taskset -p $$)' |
        sort | awk '$1 > 0 { print $NF }' | xargs
}

mask_of() {
    taskset -c "$1" sh -c 'taskset -p $$' | awk '{ print $NF }'
}

setup() {
    read -r first second < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
    [[ $second ]] || fail "this test needs two processors"
    ON_CPUS=$first,$second
    one=$(mask_of "$first") two=$(mask_of "$second") both=$(mask_of "$ON_CPUS")
}

@test "ranks are not bound unless asked" {
    equal "$(masks)" "$both $both $both"
    equal "$(masks --bind-to none --map-by core)" "$both $both $both"
}

@test "ranks take the processors in turn, or several each" {
    equal "$(masks --bind-to hwthread)" "$one $two $one"
    equal "$(masks -N 2 --bind-to hwthread --cpus-per-rank 2)" "$both $both $both"
}

@test "no level reaches outside the processors that the daemon was given" {
    for level in hwthread core numa package; do
        equal "$(ON_CPUS=$second masks --bind-to "$level")" "$two $two $two"
    done
}

@test "--report-bindings says what the kernel says" {
    run -0 --separate-stderr masks --bind-to hwthread --report-bindings
    equal "$output" "$one $two $one"
    contains "$stderr" "rank 1 on b: bound to cpus $first ("
    contains "$stderr" "rank 2 on b: bound to cpus $second ("
}

@test "more processors a rank than a host has is one report" {
    ON_CPUS=$first run --separate-stderr masks -N 2 --bind-to hwthread --cpus-per-rank 2
    equal "$output" ""
    equal "$(grep -c '^oobrun:' <<<"$stderr")" 1
    contains "$stderr" "each of a,b"
}
