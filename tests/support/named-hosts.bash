# Puts two hosts that the user named in place of the guests, for tests/hardware/run. guests.bash
# loads it. Nothing here needs root or changes a host.
# shellcheck disable=SC2034 # for the tests

NODE1=$HARDWARE_NODE1 NODE2=$HARDWARE_NODE2
UD_PAYLOAD=$HARDWARE_PAYLOAD
SCRATCH=$HARDWARE_WORK
AS_TESTER=()

on() {
    local -A names=([node1]=$NODE1 [node2]=$NODE2)

    "$TOP/tests/hardware/on-host" "${names[$1]}" "${@:2}"
}

# The process id comes with the output, since a file server may show a new file late.
start() {
    local files=$BATS_TEST_TMPDIR/$1 host=$2

    echo "$host" >"$files.host"
    rm -f "$files".{pid,status,out,err}
    {
        set +e
        # shellcheck disable=SC2016 # for the inner shell
        on "$host" sh -c 'echo $$; exec "$@"' - "${@:3}" | {
            read -r pid && echo "$pid" >"$files.pid"
            cat
        }
        echo "${PIPESTATUS[0]}" >"$files.status"
    } </dev/null >"$files.out" 2>"$files.err" 3>&- &
    wait_until test -s "$files.pid"
}

teardown() {
    local file name

    show_started
    for file in "$BATS_TEST_TMPDIR"/*.pid; do
        name=$(basename "$file" .pid)
        [[ -e $file && ! -e ${file%.pid}.status ]] || continue
        signal "$name" KILL || true
        wait_until test -s "${file%.pid}.status"
    done
}
