# An instance on node1 that lasts until the test ends. Load it after hosts.bash or guests.bash, and
# work in the test's own folder.
# shellcheck disable=SC2016 # for the inner shells

# instance_start OOB-START-OPTION...: sets INSTANCE_SOCKET.
instance_start() {
    rm -f socket
    start instance node1 oob start "$@" \
        sh -c 'echo "$OOB_INSTANCE" >new-socket; mv new-socket socket; exec sleep 600'
    wait_until test -e socket
    INSTANCE_SOCKET=$(<socket)
}

# inside COMMAND...
inside() {
    on node1 env OOB_INSTANCE="$INSTANCE_SOCKET" "$@"
}

# hold NAME OOBRUN-OPTION...: starts a job whose ranks write their shell's process id to NAME-RANK,
# and wait for the file end-NAME.
hold() {
    start "$1" node1 env OOB_INSTANCE="$INSTANCE_SOCKET" oobrun "${@:2}" sh -c \
        'echo $PPID >new-$0-$OOB_RANK; mv new-$0-$OOB_RANK $0-$OOB_RANK
        until [ -e end-$0 ]; do sleep 0.05; done' "$1"
}

# jobs_are STATES
jobs_are() {
    [[ $(inside oob jobs --json | jq -r '.jobs[].state' | xargs) == "$1" ]]
}
