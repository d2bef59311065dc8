# The coordinator example, whose workers compute for longer than the time-out; and the header in C++.
# tests/run: no sanitizers
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/common

@test "workers that compute for longer than the time-out are kept" {
    run -0 --separate-stderr oobrun --launcher fork -H a:2,b:2 coordinator 3 2000
    equal "$output" "3 tasks done by 3 workers, total 3221159939"
    equal "$stderr" ""
}

@test "with progress=manual they are given up, and the report names the limit" {
    OOB_PROGRESS=manual run ! oobrun -n 2 --oversubscribe coordinator 1 2000
    contains "$output" "lost rank 1"
    contains "$output" "the limit from oob_watch()"
}

@test "oob.h serves strict C++, with unique_ptr" {
    local compiler

    cd "$BATS_TEST_TMPDIR"
    for compiler in "clang++ -std=c++20" "g++ -std=c++11"; do
        $compiler -Wall -Wextra -Wpedantic -Wshadow -Wold-style-cast -Werror -I "$TOP/oob" \
            -o program "$BATS_TEST_DIRNAME/embedding.cc" -L "$OOB_BUILD/.libs" -loob
    done
    LD_LIBRARY_PATH=$OOB_BUILD/.libs ./program
}
