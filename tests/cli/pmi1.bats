# The PMI-1 server, as ranks that speak the protocol themselves see it.
# shellcheck disable=SC2016 # scripts for the ranks

load mpi/launch

@test "every rank gets what every other has put, barrier after barrier" {
    run -0 launch -H a:2,b:1,c:2 pmi-shell 'init
        for round in 1 2 3; do
            put "$round-$PMI_RANK" "from=$PMI_RANK of $round"
            barrier
            for rank in 0 1 2 3 4; do [[ $(get "$round-$rank") == "from=$rank of $round" ]]; done
        done
        finalize; echo "done of $PMI_SIZE"'
    equal "$(uniq -c <<<"$output" | xargs)" "5 done of 5"
}

@test "the process mapping follows the placement" {
    local script='init; ((PMI_RANK > 0)) || get PMI_process_mapping; finalize'

    run -0 launch -H a:2,b:2,c:1 pmi-shell "$script"
    equal "$output" "(vector,(0,2,2),(2,1,1))"
    run -0 launch -H a:2,b:2 --map-by node pmi-shell "$script"
    equal "$output" "(vector,(0,2,1),(0,2,1))"
}

@test "oob-key is the same on every host, differs between jobs, and is not in the environment" {
    local script='init; key=$(get oob-key); env | grep -F "$key" || echo "$key"; finalize'

    run -0 launch -H a,b,c pmi-shell "$script"
    first=$(sort -u <<<"$output")
    [[ $first =~ ^[0-9a-f]{64}$ ]]
    run -0 launch -H a,b,c pmi-shell "$script"
    not contains "$output" "$first"
}

@test "a host's ranks get its topology in a file, unless the job has settings for hwloc" {
    run -0 launch -H a:2 pmi-shell 'init; file=$(get PMI_hwloc_xmlfile)
        grep -q "type=.PU." "$file" && echo "$file"; finalize'
    equal "${lines[1]}" "${lines[0]}"
    [[ ! -e ${lines[0]} ]]

    run -0 launch -H a -x HWLOC_COMPONENTS=-pci pmi-shell 'init
        echo "cmd=get key=PMI_hwloc_xmlfile" >&"$PMI_FD"; head -n 1 <&"$PMI_FD"; finalize'
    equal "$output" "cmd=get_result rc=-1 msg=not_found"
}

@test "--pmi chooses the protocols" {
    local script='echo "${PMI_FD:+pmi1}" "${PMIX_RANK:+pmix}"'

    equal "$(launch -n 1 sh -c "$script")" "pmi1 pmix"
    equal "$(launch -n 1 --pmi pmi1 sh -c "$script")" "pmi1 "
    equal "$(launch -n 1 --pmi pmix sh -c "$script")" " pmix"
    equal "$(launch -n 1 --pmi none sh -c "$script")" " "
}

@test "requests written at once are answered in order" {
    run -0 launch -H a,b,c pmi-shell 'init
        printf "%s\n" "cmd=put key=k$PMI_RANK value=v" cmd=barrier_in "cmd=get key=k2" \
            "cmd=lookup_name service=none" cmd=finalize >&"$PMI_FD"
        head -n 5 <&"$PMI_FD" | xargs'
    equal "$(sort -u <<<"$output")" "cmd=put_result rc=0 cmd=barrier_out rc=0 cmd=get_result rc=0 \
value=v cmd=lookup_result rc=-1 msg=not_found cmd=finalize_ack rc=0"
}

@test "a rank that reads its replies late loses none" {
    run -0 launch -n 1 pmi-shell 'init; put large "$(printf "%016000d" 7)"
        yes "cmd=get key=large" | head -n 500 >&"$PMI_FD"
        head -n 500 <&"$PMI_FD" | uniq -c | cut -c -32 | xargs; finalize'
    equal "$output" "500 cmd=get_result rc=0 valu"
}

@test "an abort decides the status, even if its rank then exits with 0" {
    for pair in 3:3 256:1 0:1 -1:255 258:2; do
        run "-${pair#*:}" --separate-stderr launch -H a,b,c -n 2 sleep 100 : \
            -n 1 pmi-shell "init; echo cmd=abort exitcode=${pair%:*} >&\$PMI_FD"
        contains "${stderr-}" "rank 2 on c aborted the job with code ${pair%:*}"
        equal "$(oob_reports)" 1
    done
}

# request_spawn PROGRAM [LINE]...: a request for two processes, as a script for pmi-shell.
request_spawn() {
    printf 'ask %q' "$(printf '%s\n' mcmd=spawn nprocs=2 "execname=$1" "${@:2}" endcmd)"
}

@test "spawned ranks are a world of their own, with their parent's pair, and part of the job" {
    local child='init; barrier; echo "child $PMI_RANK of $PMI_SIZE on $OOB_HOST: $PMI_SPAWNED $(get k)"; finalize'

    run -0 launch -H a,b,c -n 1 pmi-shell "init; $(request_spawn pmi-shell "arg1=$child" \
        preput_key_0=k preput_val_0=v); ask cmd=get_universe_size; finalize"
    equal "$(sort <<<"$output")" "child 0 of 2 on b: 1 v
child 1 of 2 on c: 1 v
cmd=spawn_result rc=0
cmd=universe_size size=3 rc=0"
}

@test "a spawn that waits for libpmix does not hold up the client that libpmix waits for" {
    run -0 launch -H a:3 -n 1 pmi-shell "init
        exec 9<>/dev/tcp/127.0.0.1/\${PMIX_SERVER_URI4##*:}; sleep 2
        { $(request_spawn true); } 9>&- & sleep 1
        exec 9>&-; wait; finalize"
    equal "$output" "cmd=spawn_result rc=0"
}

@test "a spawn takes its hosts from a file" {
    cd "$BATS_TEST_TMPDIR"
    printf '# spare\r\nc slots=2\r\n' >hosts
    run -0 launch -H a,b,c -n 1 pmi-shell "init; $(request_spawn printenv arg1=OOB_HOST \
        info_key_0=hostfile info_val_0=hosts) >/dev/null"
    equal "$output" $'c\nc'
}

@test "a spawn's hosts get as many ranks as it says, whether or not they have a free slot" {
    for case in b:1,c:1=bc c,b=bc a,b=ab c:2,b=cc b:0,c=cc; do
        run -0 launch -H a,b:2,c -n 1 pmi-shell "init; $(request_spawn printenv arg1=OOB_HOST \
            info_key_0=host "info_val_0=${case%=*}") >/dev/null"
        equal "$(sort <<<"$output" | tr -d '\n')" "${case#*=}"
    done
}

@test "--nooversubscribe holds for a spawn too" {
    run -0 launch --nooversubscribe -H a,b:2 -n 1 pmi-shell "init; $(request_spawn true)"
    equal "$output" "cmd=spawn_result rc=0"
    run -0 launch --nooversubscribe -H a,b -n 1 pmi-shell "init; $(request_spawn true)"
    has_reports "$output" spawn-no-room
}

@test "a spawn that cannot start is an error to its caller, and the job goes on" {
    run -0 --separate-stderr launch -H a,b -n 1 pmi-shell "init; $(request_spawn no-such-program)
        $(request_spawn true info_key_0=wdir info_val_0=/no/such/folder)
        $(request_spawn true info_key_0=hostfile info_val_0=/no/such/file); finalize"
    equal "$(uniq -c <<<"$output" | xargs)" "3 cmd=spawn_result rc=-1 msg=cannot_start"
    equal "$(oob_reports)" 3
    for cause in no-such-program /no/such/folder /no/such/file; do contains "${stderr-}" "$cause"; done
}

@test "-usize sets the universe's size" {
    run -0 launch -usize 9 -n 1 pmi-shell 'init; ask cmd=get_universe_size'
    equal "$output" "cmd=universe_size size=9 rc=0"
}

@test "a rank that leaves before init ends a job that waits, whichever comes first" {
    run -1 launch -H a,b,c -n 2 pmi-shell 'sleep 0.5; init; barrier' : -n 1 true
    contains "$output" "rank 2 on c ended before MPI_Init"
    run -1 launch -H a,b,c -n 1 sleep 1 : -n 2 pmi-shell 'init; barrier'
    contains "$output" "rank 0 on a ended before MPI_Init"
}

@test "a rank that leaves without finalize ends the job, with --keep-going too" {
    run -1 launch --keep-going -H a,b,c pmi-shell 'init; barrier; ((PMI_RANK == 2)) || sleep 100'
    contains "$output" "rank 2 on c ended without MPI_Finalize"
}

@test "a rank that dies of a broken pipe is not said to have skipped finalize" {
    run -141 --separate-stderr launch -H a,b pmi-shell 'init; barrier
        ((PMI_RANK == 0)) || kill -PIPE $$; sleep 100'
    has_reports "${stderr-}" rank-killed
}

@test "a rank that finalizes and leaves is missed by a later barrier" {
    run -1 launch -H a,b,c pmi-shell 'init; barrier; ((PMI_RANK == 2)) || barrier; finalize'
    contains "$output" "rank 2 on c finalized and ended"
}

@test "ranks that nobody waits for may leave as they like" {
    run -0 launch -H a,b,c -n 2 pmi-shell 'init; get oob-key >/dev/null' : -n 1 true
    equal "$output" ""
}

@test "a failed rank keeps its own status when others wait for it" {
    run -9 launch --keep-going -H a,b,c pmi-shell 'init; ((PMI_RANK < 2)) || exit 9; barrier'
}

@test "--timeout names the ranks missing from a barrier" {
    run -124 launch --timeout 4 -H a:2,b:2,c:2 pmi-shell 'init
        case $PMI_RANK in 1 | 4 | 5) sleep 100 ;; *) barrier ;; esac'
    contains "$output" "waiting in a fence for ranks 1,4-5 on a,c"
}

@test "a stalled first barrier is named unasked, and the job goes on" {
    cd "$BATS_TEST_TMPDIR"
    # shellcheck disable=SC2094 # the late rank waits for the report
    launch -H a,b,c pmi-shell 'init
        ((PMI_RANK < 2)) || until grep -q fence errors; do sleep 0.2; done
        barrier; finalize' 2>errors
    contains "$(<errors)" "waiting in a fence for rank 2 on c"
}

@test "a barrier does not let ranks through when a host is lost" {
    run -125 launch --keep-going -H a,b,c pmi-shell 'init; barrier
        ((PMI_RANK < 2)) || { kill -KILL $PPID; sleep 100; }
        barrier; echo passed'
    contains "$output" "a fence cannot complete"
    not contains "$output" passed
}

@test "garbage on the socket fails that job with a report" {
    for garbage in 'printf "hello \033[2J\n"' 'echo cmd=dance' 'echo cmd=put key=a' \
        'printf "cmd=get key=a\0b\n"' 'head -c 3000000 /dev/zero'; do
        run -1 --separate-stderr launch -H a,b,c -n 2 sleep 100 : \
            -n 1 bash -c "$garbage >&\$PMI_FD 2>/dev/null; sleep 100"
        contains "${stderr-}" "rank 2 on c sent something that is not a PMI-1 request"
        not contains "${stderr-}" $'\033'
    done
}
