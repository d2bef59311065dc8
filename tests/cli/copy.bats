# oob copy, to virtual hosts that each have a disk of their own.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/common

# Each host sees disks/HOST as ./disk. Its login first runs ./before, if there is one.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir -p disk disks/{a,b,c} tree
    cat >agent <<END
#!/bin/bash
cd "$PWD" && export host=\${*: -2:1}
exec unshare --mount bash -c 'mount --bind disks/\$host disk && { [[ ! -e before ]] || . ./before; }
    exec virtual-ssh "\$@"' bash "\$@"
END
    chmod +x agent
}

copy() {
    oob copy --rsh ./agent --fanout 1 -H a,b,c "$@"
}

# All that a copy keeps of a folder.
listing() {
    (cd "$1" && find . \( -type f -printf '%p %m %s %T@\n' -exec cksum {} + \) -o -printf '%p %y %m %l\n') |
        sort
}

# copies_are FOLDER PATH [HOST]...
copies_are() {
    local host hosts=("${@:3}")

    ((${#hosts[@]} > 0)) || hosts=(a b c)
    for host in "${hosts[@]}"; do
        diff <(listing "$1") <(listing "disks/$host/$2") || return
    done
}

inodes() {
    find disks -mindepth 3 ! -type d -printf '%p %i\n' | sort
}

@test "a folder arrives with its modes, times, links and odd names" {
    mkdir -p tree/{empty,closed/deep,"two words"}
    head -c 700000 /dev/urandom >tree/closed/deep/large
    head -c 262144 /dev/urandom >tree/$'one\npiece \xff'
    touch -d 2001-02-03 tree/nothing tree/-rf
    cp /bin/true tree/program
    ln -s closed/deep tree/inward
    ln -s /nowhere tree/dangling
    chmod 400 tree/nothing
    chmod 555 tree/closed
    chmod 2770 tree/empty
    chmod 750 tree

    run -0 copy tree disk/copy
    equal "$output" ""
    copies_are tree copy
    equal "$(ls -A disk)" ""
}

@test "a user's read-only folders are filled and refilled, and a program loses its set-ID bit" {
    local again=(setpriv --bounding-set=-dac_override oob copy --launcher fork -H a tree disk/copy)

    mkdir -p tree/closed/inner
    echo old >tree/closed/inner/file
    cp /bin/true tree/program
    chmod 555 tree/closed/inner tree/closed
    "${again[@]}"

    echo new >tree/closed/inner/file
    chmod 4755 tree/program
    touch tree/closed/added
    "${again[@]}"
    equal "$(<disk/copy/closed/inner/file)" new
    equal "$(stat -c %a disk/copy/{closed,closed/inner,closed/added,program} | xargs)" "555 555 644 755"
}

@test "DEST is the copy, unless it can only mean a folder to go into" {
    echo text >tree/file
    mkdir -m 1777 disks/{a,b,c}/shared

    copy tree/file disk/renamed
    copy tree/file disk
    copy tree/ disk/made/
    copy tree "$PWD/disk/shared"
    copy tree disk/.
    equal "$(cd disks/c && find . -type f | sort | xargs)" \
        "./file ./made/tree/file ./renamed ./shared/tree/file ./tree/file"
    equal "$(stat -c %a disks/c/shared)" 1777
}

@test "a SOURCE that ends in a dot is the folder's content, wherever it goes" {
    mkdir tree/inner
    echo text >tree/inner/file
    mkdir -m 1777 disks/{a,b,c}/shared

    copy tree/. disk/new
    copy tree/./ disk/made/
    copy tree/inner/.. disk/shared
    copies_are tree new
    copies_are tree made
    copies_are tree/inner shared/inner
    equal "$(stat -c %a disks/c/shared)" 1777
}

@test "what a host has is left alone, and what differs is replaced whatever its size and time say" {
    local before

    echo one >tree/kept
    echo two >tree/spoiled
    echo three >tree/removed
    ln -s kept tree/link
    copy tree disk/copy

    echo TWO >disks/b/copy/spoiled
    touch -r tree/spoiled disks/b/copy/spoiled
    rm disks/c/copy/removed
    before=$(inodes)
    copy tree disk/copy
    copies_are tree copy
    equal "$(comm -13 <(echo "$before") <(inodes) | cut -d ' ' -f 1 | xargs)" \
        "disks/b/copy/spoiled disks/c/copy/removed"
}

loopback_bytes_of_two_copies() {
    for _ in 1 2; do
        oob copy --launcher fork -H a tree disk/copy || return
        ip -s -j link show lo | jq '.[0].stats64.tx.bytes'
    done
}

@test "a file that every host has is not sent" {
    head -c 2000000 /dev/urandom >tree/large
    export -f loopback_bytes_of_two_copies

    run -0 isolated loopback_bytes_of_two_copies
    ((lines[0] > 2000000 && lines[1] - lines[0] < 200000))
}

@test "a copy onto its own source changes nothing" {
    echo text >tree/file
    chmod 6755 tree/file
    listing tree >listed

    oob copy --launcher fork -H a,b tree tree
    diff listed <(listing tree)
}

@test "a device or a named pipe is not replaced" {
    echo text >file
    mknod null c 1 3
    mkfifo pipe
    for name in null pipe; do
        run -125 oob copy --launcher fork -H a file $name
        contains "$output" "A device, a socket or a named pipe stands there"
    done
    [[ -c null && -p pipe ]]
}

@test "links on a host lead nothing outside DEST, and one host's trouble costs only that host" {
    mkdir -p tree/sub outside disks/{a,b}/copy
    echo new | tee tree/file >tree/sub/file
    echo old >outside/file
    ln -s "$PWD/outside" disks/a/copy/sub
    ln -s "$PWD/outside/file" disks/b/copy/file

    run -125 copy tree disk/copy
    contains "$output" "cannot write $PWD/disk/copy/sub on a"
    has_reports "$output" copy-unwritable
    equal "$(ls -A outside) $(<outside/file)" "file old"
    copies_are tree copy b c
}

@test "a full disk leaves the old file and no litter, and the hosts below still get theirs" {
    head -c 3000000 /dev/urandom >tree/large
    echo '[[ $host != a ]] || { mount -t tmpfs -o size=1m tmpfs disk; echo old >disk/large
        virtual-ssh "$@"; grep -r "" disk >left; exit; }' >before

    run -125 copy tree/large disk/large
    contains "$output" "cannot write $PWD/disk/large on a"
    contains "$output" "No space left"
    wait_until test -s left
    equal "$(<left)" disk/large:old
    cmp tree/large disks/b/large
    cmp tree/large disks/c/large
}

@test "a source that changes fails the copy, and no host gets any of it" {
    head -c 1000000 /dev/zero >tree/large
    touch -r tree/large time
    echo 'echo X | dd of=tree/large bs=1 seek=900000 conv=notrunc status=none; touch -r time tree/large' >before

    run -125 copy tree disk/copy
    contains "$output" "tree/large changed while it was being copied"
    has_reports "$output" copy-source-changed
    equal "$(find disks -type f)" ""
}

writer_on() {
    local shell

    shell=$(pgrep --parent "$(<"$1.pid")" --exact oob-shell) &&
        readlink "/proc/$shell"/fd/* | grep -q 'copy/.' && echo "$shell"
} 2>/dev/null

# The network is slow until the relay is killed, so that this happens in mid-file.
kill_relay() {
    tc qdisc add dev lo root tbf rate 4mbit burst 256k latency 100ms
    copy tree disk/copy 2>errors &
    wait_until writer_on c && kill -KILL "$(<a.pid)" "$(writer_on a)"
    tc qdisc del dev lo root
    wait $!
}

@test "a relay that dies in mid-file costs only itself, and leaves no litter" {
    head -c 10000000 /dev/urandom >tree/large
    echo 'echo $$ >$host.pid' >before
    export -f kill_relay writer_on copy wait_until fail
    export PATIENCE_SECONDS

    run -125 isolated kill_relay
    equal "$(ls -A disks/a/copy)" ""
    contains "$(<errors)" "lost the daemon on a"
    copies_are tree copy b c
}

# Another copy to the same folder, which the slow network does not hold up.
copy_beside() {
    unshare --net sh -c 'ip link set lo up && oob copy --launcher fork -H b other disks/a/copy/'
}

# As above, but the file is small enough to have a name, and the network all but stops.
kill_writer() {
    local running

    tc qdisc add dev lo root tbf rate 1mbit burst 256k latency 100ms
    oob copy --rsh ./agent -H a tree disk/copy 2>errors &
    wait_until compgen -G 'disks/a/copy/.oob-*' >/dev/null
    tc qdisc change dev lo root tbf rate 8kbit burst 64k latency 100ms
    running=$(echo disks/a/copy/.oob-*)
    copy_beside && [[ -e $running ]] || return

    kill -KILL "$(writer_on a)"
    tc qdisc del dev lo root
    not wait $! && [[ -e $running ]] && copy_beside
}

@test "the next copy removes the temporary file of a killed one, and not of one that runs" {
    head -c 1000000 /dev/urandom >tree/large
    touch other
    echo 'echo $$ >$host.pid' >before
    export -f kill_writer copy_beside writer_on wait_until not fail
    export PATIENCE_SECONDS

    isolated kill_writer
    equal "$(ls -A disks/a/copy)" other
}

@test "another host's temporary file is removed once it has long been untouched" {
    local name=.oob-0123456789abcdef-7fffffff-0000000

    mkdir -p tree/inner disks/a/copy/inner
    touch -d '2 hours ago' disks/a/copy/inner/{"${name}1","${name}2",.oob-mine}
    touch -a "disks/a/copy/inner/${name}2"

    copy tree disk/copy
    equal "$(cd disks/a/copy/inner && echo .oob-*)" "${name}2 .oob-mine"
}

@test "a host that does not start, or whose shell dies while it compares, holds up no other" {
    local job status=0

    echo text >tree/file
    echo '[[ $host != a ]] || exit 1' >before
    run -125 copy tree disk/first
    contains "$output" "cannot start the daemon on a"
    has_reports "$output" daemon-start-failed
    copies_are tree first b c

    # While c has not joined, b has not been asked for its second answer.
    echo 'echo $$ >$host.pid; [[ $host != c ]] || until [[ -e go ]]; do sleep 0.05; done' >before
    copy tree disk/second 2>errors 3>&- &
    job=$!
    wait_until test -d disks/b/second
    kill -KILL "$(pgrep --parent "$(<b.pid)" -x oob-shell)"
    touch go

    wait $job || status=$?
    equal "$status" 125
    copies_are tree second a c
}

@test "in an instance it reaches every host once, though all slots are taken" {
    echo text >tree/file

    oob start --rsh ./agent -H a:2,b,c sh -c '
        oobrun sh -c "touch busy; until [ -e copied ]; do sleep 0.05; done" &
        until [ -e busy ]; do sleep 0.05; done
        oob copy tree disk/copy && oob copy -H b tree/file disk; status=$?
        touch copied; exit $status'
    copies_are tree copy
    equal "$(echo disks/*/file)" disks/b/file
}

@test "mistakes are named before anything is copied" {
    mkfifo tree/pipe

    run -2 copy tree disk/copy
    contains "$output" "cannot copy tree/pipe"
    has_reports "$output" copy-unreadable
    run -2 copy absent disk/copy
    contains "$output" "No such file"
    run -2 copy tree
    has_reports "$output" copy-operands
    run -2 oob copy tree disk/copy -H a
    has_reports "$output" copy-operands

    run -125 copy agent disk/absent/file
    contains "$output" "cannot write $PWD/disk/absent/file"
    equal "$(find disks -mindepth 2)" ""
}
