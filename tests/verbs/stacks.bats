# oob stacks across UD, as an ordinary user, and where Yama lets only ancestors trace a process.

load ../support/guests

@test "an ordinary user gets the stacks behind a wrapper script from both hosts, under Yama" {
    cd "$BATS_TEST_TMPDIR"
    chmod a+rwx . && chmod a+x .. ../..
    cc -O1 -x c -o waiter - <<'END'
#include <unistd.h>
__attribute__((noinline)) void read_mesh(void) { while (access("go", F_OK)) usleep(500000); }
int main(void) { read_mesh(); return 0; }
END
    on_all sysctl -qw kernel.yama.ptrace_scope=1
    shows_both() { [[ $(on node1 "${AS_TESTER[@]}" oob stacks | head -n 1) == "ranks 0-1: read_mesh" ]]; }

    start job node1 "${AS_TESTER[@]}" oobrun --link ud --fanout 1 --pmi none -H node1,node2 sh -c './waiter; exit'
    wait_until shows_both
    touch go
    run -0 finish job
    equal "$output" ""
}
