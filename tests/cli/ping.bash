# A server and a folder for each test that runs oob-ping on loopback.
# shellcheck disable=SC2034,SC2154 # the tests read address, and run sets output

# shellcheck source=../support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# serve [OPTION]...: starts a server on a free port, and sets $server and $address. SERVER names
# another program than oob-ping.
serve() {
    rm -f server.out
    "${SERVER:-oob-ping}" --serve --port 0 -w 300 "$@" >server.out 2>server.err 3>&- &
    server=$!
    wait_until test -s server.out
    address=$(<server.out)
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export XDG_CONFIG_HOME=$PWD/config
    server=
}

teardown() {
    [[ $server ]] || return 0
    kill "$server"
    wait "$server"
}

# refuses TOPIC ARGUMENT...
refuses() {
    run -2 oob-ping "${@:2}"
    contains "$output" "--explain $1"
}
