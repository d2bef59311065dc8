# Many ranks, many launchers, and what a rank inherits.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # scripts for the ranks; each test is a subshell

load job/launch

# The host b, below a, has 512 ranks, which all stay until the last has started.
crowd() {
    LAUNCH=(--rsh virtual-ssh --fanout 1 -H "a,b:512")
    launch bash -c 'for request in barrier_in finalize; do
        echo cmd=$request >&$PMI_FD; read -r _ <&$PMI_FD; done; ulimit -Sn'
}

@test "512 ranks on a host raise its descriptor limit, and each gets the old one back" {
    ulimit -Sn 256
    run -0 crowd
    equal "$(uniq -c <<<"$output" | xargs)" "513 256"
}

@test "a hard limit that is too low is refused with a number that is enough" {
    low() { ulimit -n "$1" && crowd; }

    run -125 --separate-stderr low 256
    [[ $stderr =~ "512 ranks on b need "([0-9]+)" file descriptors, but its hard limit is 256" ]]
    local needed=${BASH_REMATCH[1]}
    equal "$output" ""
    reports descriptor-limit

    run -0 low "$needed"
    equal "${#lines[@]}" 513
}

@test "ranks get their standard descriptors and PMI's, and no others" {
    local list='cd /proc/self/fd; for number in *; do [[ ! -e $number ]] || found+=" $number"; done'

    exec 7</dev/null 100</dev/null
    for launcher in ssh fork; do
        LAUNCH=(--launcher "$launcher" --fanout 1 -H "a,b:2")
        [[ $launcher == fork ]] || LAUNCH+=(--rsh virtual-ssh)

        run -0 ranks "$list"'; echo ${found/ $PMI_FD/ PMI}'
        equal "$(uniq <<<"$output")" "0 1 2 PMI"
        run -0 ranks --pmi none "$list"'; echo $found'
        equal "$(uniq <<<"$output")" "0 1 2"
    done
}

@test "ranks start with no signal blocked or ignored, whatever oobrun had" {
    run -0 timeout "$PATIENCE_SECONDS" env --ignore-signal --block-signal \
        oobrun "${LAUNCH[@]}" grep -E '^Sig(Blk|Ign|Pnd)' /proc/self/status
    equal "$(cut -f 2 <<<"$output" | uniq -c | xargs)" "12 0000000000000000"
}

@test "ranks have the limits and the file mask of their host's login" {
    ulimit -S -s 4000 -c 0 -n 300 # the sanitizers would take a core limit to 0
    umask 027
    run -0 ranks '{ ulimit -Sa; ulimit -Ha; umask; } | cksum'
    equal "$(uniq <<<"$output")" "$({ ulimit -Sa && ulimit -Ha && umask; } | cksum)"
}

@test "50 launchers at once keep their own input, output and status" {
    local job jobs=()

    LAUNCH=(--rsh virtual-ssh --fanout 1 -H "a,b" --stdin 1 --keep-going)
    exec {gate}>gate
    flock "$gate"
    for job in {1..50}; do
        {
            local status=0

            echo "$job" | ranks 'read -r job || exit 0; echo "job $job"; touch up-$job
                flock -s gate true; exit $job' >"out-$job" 2>"err-$job" || status=$?
            echo "$status" >>"out-$job"
        } 3>&- &
        jobs+=($!)
    done
    for job in {1..50}; do
        wait_until test -e "up-$job"
    done
    flock --unlock "$gate"
    wait "${jobs[@]}"

    for job in {1..50}; do
        equal "$(xargs <"out-$job")" "job $job $job"
        contains "$(<"err-$job")" "rank 1 on b exited with status $job"
    done
}

@test "a TMPDIR that is very long, missing or odd does no harm, and is left empty" {
    local long short

    long=$PWD/$(printf '%0200d/' {1..15})
    short=$(mktemp -d "/tmp/a b'.XXXXXX")
    mkdir -p "$long"
    echo carried >file
    for folder in "$long" "$PWD/missing" "$short"; do
        TMPDIR=$folder run -0 ranks --pmi all --preload file 'cat "$OOB_PRELOAD_DIR/file"'
        equal "$(xargs <<<"$output")" "carried carried carried carried"
    done
    rmdir "$long" "$short"
}
