# oob stacks, and the stacks in the report of --timeout.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    mpicc.mpich -O1 -o hang "$TOP/tests/cli/mpi/hang.c"
    c++ -O1 -x c++ -o waiter - <<'END'
#include <unistd.h>
namespace mesh { __attribute__((noinline)) void wait(int) { while (access("go", F_OK)) usleep(200000); } }
int main() { mesh::wait(1); }
END
    strip -o stripped waiter
    export PATH=$PWD:$PATH
}

# shows LINE...: the headings of `oob stacks` are these, in this order.
shows() {
    on node1 oob stacks >stacks.out 2>&1 &&
        [[ $(grep -v '^ ' stacks.out) == "$(printf '%s\n' "$@")" ]]
}

goes_on() {
    touch go
    job_ends 0
    equal "$stderr" ""
}

@test "the odd rank of an MPI job stands out, and the job goes on" {
    start job node1 oobrun --rsh virtual-ssh --fanout 1 --pmi pmi1 -H a:2,b:2 hang
    wait_until shows "ranks 0-1,3: PMPI_Barrier" "rank 2 on b: read_mesh"
    equal "$(head -n 3 stacks.out | xargs)" "ranks 0-1,3: PMPI_Barrier PMPI_Barrier main"

    json_holds "$(on node1 oob stacks --json)" '.stacks | length == 2 and .[0].ranks == [0, 1, 3]
        and .[0].host == null and .[1].host == "b" and .[1].frames[-2:] == ["read_mesh", "main"]'
    goes_on
    equal "$output" "world 4"
}

@test "wrapper scripts are followed to the program, whose C++ names are readable" {
    start job node1 oobrun "${LAUNCH[@]}" bash -c 'case $OOB_RANK in
        0) exec waiter ;;
        1) timeout 600 sh -c "waiter; exit"; exit ;;
        2) waiter | cat ;;
        3) x=$(waiter); exit ;;
        esac'
    wait_until shows "ranks 0-3: mesh::wait(int)"
    goes_on
}

@test "ranks that are stripped, stopped or ended say so, and a stopped one stays stopped" {
    start job node1 oobrun "${LAUNCH[@]}" bash -c 'echo $$ >rank-$OOB_RANK
        case $OOB_RANK in 0) exec stripped ;; 3) exit ;; *) exec waiter ;; esac'
    wait_until shows "ranks 1-2: mesh::wait(int)" "rank 0 on a: clock_nanosleep" "rank 3 on d: ended"
    grep -E '^    stripped\+0x[0-9a-f]+$' stacks.out

    hit STOP 2 rank
    wait_until shows "rank 0 on a: clock_nanosleep" "rank 1 on b: mesh::wait(int)" \
        "rank 2 on c: mesh::wait(int) (stopped)" "rank 3 on d: ended"
    wait_until state_is 2 T
    state_is 1 RS
    hit CONT 2 rank
    goes_on
}

@test "a rank that a debugger holds is named, and the others are read" {
    start job node1 oobrun "${LAUNCH[@]}" -n 2 bash -c 'echo $$ >rank-$OOB_RANK; exec waiter'
    wait_until shows "ranks 0-1: mesh::wait(int)"
    start tracer node1 python3 -c 'import ctypes, os, sys, time
assert ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0) == 0  # PTRACE_SEIZE
open("held", "w").close()
while not os.path.exists("go"): time.sleep(0.05)' "$(<rank-1)"
    wait_until test -e held

    run -0 on node1 oob stacks
    contains "$output" "rank 0 on a: mesh::wait(int)"
    contains "$output" "rank 1 on b: cannot be traced"
    goes_on
}

@test "a rank that cannot be stopped is given up, and is not left traced" {
    # The parent of a vfork() waits in the kernel, as for a file server.
    cc -x c -o blocked - <<'END'
#include <unistd.h>
int main(void) {
    if (vfork() == 0) { while (access("go", F_OK)) usleep(50000); _exit(0); }
}
END
    start job node1 oobrun "${LAUNCH[@]}" -n 1 ./blocked
    wait_until shows "rank 0 on a: blocked in the kernel, as on a file system"
    goes_on
}

@test "no signal is lost to a rank whose stack is being taken" {
    cc -x c -o counter - <<'END'
#include <signal.h>
#include <unistd.h>
static volatile sig_atomic_t heard;
static void hear(int number) { heard = number; }
int main(void) {
    signal(SIGUSR1, hear);
    for (; access("go", F_OK); heard = 0)
        if (raise(SIGUSR1) || !heard) return 1;
}
END
    start job node1 oobrun "${LAUNCH[@]}" -n 1 ./counter
    wait_until on node1 pgrep -x counter
    on node1 sh -c 'for _ in $(seq 40); do oob stacks || exit; done' >stacks.out
    equal "$(grep -c '^rank 0' stacks.out)" 40
    goes_on
}

@test "a frozen host is named, and the others answer" {
    start job node1 oobrun "${LAUNCH[@]}" bash -c \
        'echo $$ $PPID $(ps -o ppid= -p $PPID) >rank-$OOB_RANK; exec waiter'
    wait_until shows "ranks 0-3: mesh::wait(int)"
    hit STOP 1 daemon
    on node1 oob ps --json >ps.out &
    shows "ranks 0,2-3: mesh::wait(int)" "rank 1 on b: no answer from the host" || fail "$(<stacks.out)"
    wait $!
    json_holds "$(<ps.out)" '[.ranks[].state == "silent"] == [false, true, false, false]'
    hit CONT 1 daemon
    goes_on
}

@test "a job that --timeout ends shows its stacks before the report" {
    run -124 --separate-stderr on node1 oobrun "${LAUNCH[@]}" --timeout 3 waiter
    equal "$(grep -v '^ ' <<<"$stderr" | cut -c 1-30)" "$(printf '%s\n' \
        "Where the ranks were when the " "ranks 0-3: mesh::wait(int)" "oobrun: the job was ended afte")"
}

@test "a launch does not load libdw, and a shell does not keep it" {
    start job node1 oobrun "${LAUNCH[@]}" -n 1 bash -c 'echo $$ $PPID >rank-0; exec waiter'
    wait_until test -s rank-0
    not on node1 grep libdw "/proc/$(process_of 0 shell)/maps"
    wait_until shows "rank 0 on a: mesh::wait(int)"
    not on node1 grep libdw "/proc/$(process_of 0 shell)/maps"
    goes_on
}
