# The PMIx host, as a plain libpmix client sees it.
# shellcheck disable=SC2016 # scripts for the ranks

load mpi/launch

setup_file() {
    # shellcheck disable=SC2046 # the flags are words
    cc -o "$BATS_FILE_TMPDIR/pmix-scenes" "$TOP/tests/cli/mpi/pmix-scenes.c" \
        $(pkg-config --cflags --libs pmix)
}

plays() {
    run -0 --separate-stderr launch -H a:2,b:1,c:2 pmix-scenes "$1"
    equal "$output" $'ok\nok\nok\nok\nok'
    equal "${stderr-}" ""
}

@test "a collecting fence brings every rank's data" { plays collect; }
@test "data that no fence collected are fetched from their host" { plays fetch; }
@test "a value of 8 MiB is fetched intact" { plays large; }
@test "a fence over some ranks needs only those" { plays ends; }
@test "each group gets a number of its own" { plays groups; }
@test "a lookup can wait for its name, or time out" { plays names; }
@test "a lookup that has timed out does not use up a name" { plays late; }
@test "a partial lookup says so, and unpublishing with no key removes all of a rank's" { plays withdraw; }
@test "every key that the standard requires is there, for every rank" { plays keys; }
@test "an event reaches every host once" { plays events; }
@test "queries give the namespaces, the process sets and the process table" { plays queries; }
@test "a remote get ends at its time-out" { plays timeout; }
@test "a remote get ends when its rank does" { plays outlive; }

@test "a bound rank is told its processors, its locality and its place in its package" {
    export HWLOC_SYNTHETIC="package:2 core:2 pu:2"
    run -0 launch -H a:3 --map-by core --bind-to core pmix-scenes binding
    equal "$(sort <<<"$output")" "0 hwloc:0-1 SK0:CR0:HT0-1:NM0 0 ok
1 hwloc:2-3 SK0:CR1:HT2-3:NM0 1 ok
2 hwloc:4-5 SK1:CR2:HT4-5:NM0 0 ok"
}

@test "what a rank logs before it aborts is shown as its standard error" {
    run -9 --separate-stderr launch -l -H a:2,b:1,c:2 pmix-scenes explain
    contains "${stderr-}" $'[4] why\n[4] and how\n'
}

@test "hosts keep their names and their order" {
    run -0 launch -H n2,login.example.org,n01,n1 pmix-scenes hosts
    contains "$output" "n2 login.example.org n01 n1 ok"
}

@test "libpmix is loaded only when a rank connects" {
    local loaded='grep -c libpmix /proc/$PPID/maps'

    run -0 launch -n 1 sh -c "$loaded; pmix-scenes collect; $loaded"
    [[ ${lines[*]} == "0 ok "[1-9]* ]]
}

@test "the settings of libpmix's start do not reach the ranks" {
    run -0 launch -n 1 env
    contains "$output" PMIX_NAMESPACE=oob-
    not contains "$output" HWLOC_
    not contains "$output" PMIX_MCA_
}

@test "a stalled start names the rank that is missing on a shared host" {
    run -124 --separate-stderr launch --timeout 5 -H a:2,b:2 \
        -n 3 pmix-scenes collect : -n 1 sleep 100
    contains "${stderr-}" "waiting in a fence for rank"
    [[ ${stderr-} =~ fence\ for\ ranks?\ ([0-9,-]*)3\ on ]]
}

@test "the server loads the libpmix that the ranks use" {
    cd "$BATS_TEST_TMPDIR"
    cp "$(pkg-config --variable=libdir pmix)/libpmix.so.2" .

    run -0 launch -n 1 sh -c 'LD_PRELOAD=$PWD/libpmix.so.2 pmix-scenes collect
        grep -o "/.*/libpmix.so.*" /proc/$PPID/maps | uniq'
    equal "$output" "ok"$'\n'"$PWD/libpmix.so.2"
}
