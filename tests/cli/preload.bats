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

    for file in absent one pipe /proc/version; do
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
