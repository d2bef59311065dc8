# --preload and --preload-binary.
# shellcheck disable=SC2016 # the quoted scripts are for the ranks

load ../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir temporary
    export TMPDIR=$PWD/temporary
}

launch() {
    oobrun --launcher fork --fanout 2 -H 'n[1-7]' "$@"
}

@test "files of any size and name reach every host whole, and are removed afterwards" {
    local odd=$'not \xff text'

    mkdir sent
    head -c 5000001 /dev/urandom >sent/large
    head -c 262144 /dev/urandom >"sent/$odd"
    touch sent/empty
    chmod 400 sent/large

    run -0 launch --preload sent/large --preload sent/empty --preload "sent/$odd" \
        --preload ./sent/large sh -c 'diff -r sent "$OOB_PRELOAD_DIR" && echo "$OOB_PRELOAD_DIR"'
    equal "$(sort -u <<<"$output" | grep -c "^$TMPDIR/")" 7
    equal "$(ls -A temporary)" ""
}

@test "a folder is preloaded with its modes and links" {
    mkdir -p tables/inner
    echo text >tables/inner/file
    ln -s inner/file tables/link
    chmod 640 tables/inner/file
    chmod 555 tables/inner

    run -0 launch --preload tables/ sh -c 'cd "$OOB_PRELOAD_DIR/tables" &&
        echo $(stat -c %a inner inner/file) $(readlink link) $(cat link)'
    equal "$(uniq -c <<<"$output" | xargs)" "7 555 640 inner/file text"
    equal "$(ls -A temporary)" ""
}

@test "a restarted job gets its files afresh" {
    echo text >file

    run -0 --separate-stderr oobrun --max-restarts 1 --preload file sh -c '
        cat "$OOB_PRELOAD_DIR/file"; echo spoiled >"$OOB_PRELOAD_DIR/file"; ! mkdir tried 2>&-'
    equal "$(xargs <<<"$output")" "text text"
}

@test "a temporary folder that forbids programs is named, and still takes data" {
    cp /bin/true program

    run -125 unshare --mount sh -c 'mount -t tmpfs -o noexec tmpfs "$TMPDIR" &&
        oobrun --launcher fork -H a --preload program touch ran &&
        oobrun --launcher fork -H a --preload-binary ./program'
    has_reports "$output" preload-noexec
    contains "$output" "on a: its temporary folder is mounted noexec"
    [[ -e ran ]]
}

@test "--preload-binary runs each host's own copy" {
    printf '#!/bin/sh\n[ "$0" = "$OOB_PRELOAD_DIR/program" ] && echo "$1"\n' >program
    chmod +x program

    run -0 launch --preload-binary ./program copy
    equal "$(grep -cx copy <<<"$output")" 7
    equal "$(ls -A temporary)" ""
}

@test "a file that cannot be sent is refused before anything starts" {
    mkdir one two
    touch {one,two}/same
    mkfifo pipe

    for file in absent pipe /proc/version; do
        run -2 launch --preload $file touch ran
        contains "$output" "cannot preload $file"
    done
    run -2 launch --preload one/same --preload two/same touch ran
    contains "$output" preload-name-clash
    [[ ! -e ran ]]
}

@test "a full disk is reported with the host and the file" {
    head -c 3000000 /dev/zero >large

    run -125 unshare --mount sh -c 'mount -t tmpfs -o size=1m tmpfs "$TMPDIR" &&
        oobrun --launcher fork -H a --preload large touch ran'
    contains "$output" "/large on a"
    contains "$output" "No space left"
    [[ ! -e ran ]]
}

@test "a file that is cut short while it is sent is reported, and no rank gets it" {
    head -c 3000000 /dev/zero >large
    printf '#!/bin/sh\n: >large\nexec virtual-ssh "$@"\n' >agent
    chmod +x agent

    run -125 oobrun --rsh ./agent -H a --preload large touch ran
    contains "$output" "the preloaded file large was cut short"
    [[ ! -e ran ]]
    wait_until rmdir temporary
}

@test "a program runs where neither it nor oobrun's folder exists" {
    mkdir only-here
    cp /bin/pwd only-here/program
    cat >agent <<END
#!/bin/sh
exec unshare --mount sh -c 'mount -t tmpfs tmpfs "$PWD/only-here" && exec virtual-ssh "\$@"' sh "\$@"
END
    chmod +x agent
    mkdir only-here/work
    cd only-here/work

    run -0 oobrun --rsh ../../agent -H a,b --preload-binary ../program
    equal "$(grep -c "^$TMPDIR/.*/preload$" <<<"$output")" 2
}
