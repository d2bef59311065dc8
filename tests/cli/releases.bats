# What an earlier release made still works with the commands. tests/releases/ has the files.

load ../support/common

# Sends the recorded question to a server with the given key file, and prints the answer's kind.
ask() {
    local server

    oob-ping --serve --link udp --iface lo --port 7470 --key-file "$1" >"$BATS_TEST_TMPDIR/address" &
    server=$!
    wait_until test -s "$BATS_TEST_TMPDIR/address"
    python3 - "$2" <<'EOF'
import socket
import sys

with socket.socket(type=socket.SOCK_DGRAM) as asker:
    asker.settimeout(20)
    asker.sendto(bytes.fromhex(open(sys.argv[1]).read()), ("127.0.0.1", 7470))
    print(asker.recv(256)[16] & 0x3F)
EOF
    kill "$server"
    wait "$server" || true
}

@test "a server with a key file of 0.1.0 answers that release's hello" {
    local release=$BATS_TEST_DIRNAME/../releases/0.1.0 hello_answer=4

    install -m 600 "$release/key" "$BATS_TEST_TMPDIR/key"
    equal "$(ask "$BATS_TEST_TMPDIR/key" "$release/hello")" $hello_answer
}
