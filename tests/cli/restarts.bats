# --max-restarts and --spares.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated

@test "a job that fails starts again on the same daemons, with one count, its input, and a report each time" {
    run -0 --separate-stderr on node1 oobrun "${LAUNCH[@]}" --max-restarts 3 bash -c '
        read -r word; echo "$OOB_RESTART_COUNT $OOB_RANK $OOB_HOST $(ps -o ppid= -p $PPID) $word"
        touch up-$OOB_RESTART_COUNT-$OOB_RANK
        ((OOB_RESTART_COUNT < 2)) || exit 0
        until files=(up-$OOB_RESTART_COUNT-*) && ((${#files[@]} == 4)); do sleep 0.02; done
        ((OOB_RANK != OOB_RESTART_COUNT + 1)) || exit 5
        exec sleep 600' <<<typed
    equal "${#lines[@]}" 12
    equal "$(awk '{ $1 = ""; print }' <<<"$output" | sort | uniq -c | awk '{ print $1, $2, $3, $5 }' | xargs)" \
        "3 0 a typed 3 1 b 3 2 c 3 3 d"
    contains "$stderr" "rank 1 on b exited with status 5"
    contains "$stderr" "rank 2 on c exited with status 5"
    contains "$stderr" "restart 2 of 3"
    has_reports "$stderr" rank-exited job-restarting rank-exited job-restarting
    nothing_is_left
}

@test "the last attempt decides the status, and each has files and a PMI name of its own" {
    echo carried >file
    run -12 --separate-stderr on node1 oobrun -n 1 --max-restarts 2 --output-dir logs --preload file bash -c '
        for request in "init pmi_version=1 pmi_subversion=1" get_my_kvsname finalize; do
            echo "cmd=$request" >&$PMI_FD; read -r reply <&$PMI_FD; echo "$reply" >>replies
        done
        echo "attempt $OOB_RESTART_COUNT $(<"$OOB_PRELOAD_DIR/file")"; exit $((10 + OOB_RESTART_COUNT))'
    equal "$(grep -o 'kvsname=.*' replies | sort -u | wc -l)" 3
    equal "$(grep -rh attempt logs | sort | xargs)" "attempt 0 carried attempt 1 carried attempt 2 carried"
    equal "$(grep -rl attempt logs | wc -l)" 3
}

@test "input that cannot be kept for a restart ends the job, though the job writes nothing" {
    mkdir small
    run -125 --separate-stderr unshare --mount sh -c \
        'mount -t tmpfs -o size=1m tmpfs small && { head -c 32M /dev/zero | TMPDIR=$PWD/small "$@"; }' - \
        timeout "$PATIENCE_SECONDS" oobrun -n 1 --max-restarts 1 sh -c 'cat >/dev/null; exec sleep 600'
    has_reports "$stderr" spool-failed
}

@test "an interrupt or a time-out is never retried" {
    job_start --max-restarts 5 ''
    signal job INT
    job_ends 130
    has_reports "$stderr" job-interrupted

    run -124 --separate-stderr on node1 oobrun -n 1 --max-restarts 5 --timeout 0.3 sleep 600
    not grep -q job-restarting <<<"$stderr"
}

@test "a spare takes a dead host's place, and its ranks keep their numbers" {
    run -0 --separate-stderr on node1 oobrun --rsh virtual-ssh --iface lo --fanout 1 -H a:2,b:2,c:2 \
        --spares 1 --max-restarts 1 bash -c '
        ((OOB_RESTART_COUNT == 0)) || exec echo "$OOB_RANK$OOB_HOST"
        touch started-$OOB_RANK
        until [[ -e started-3 ]]; do sleep 0.05; done
        ((OOB_RANK != 1)) || kill -KILL $(ps -o ppid= -p $PPID)
        exec sleep 600'
    equal "$(sort <<<"$output" | xargs)" "0c 1c 2b 3b"
    has_reports "$stderr" daemon-lost job-restarting
    wait_until is_clean
}

@test "without a spare, a dead host ends the restarts" {
    run -125 --separate-stderr on node1 oobrun "${LAUNCH[@]}" --max-restarts 1 bash -c '
        ((OOB_RANK != 3)) || kill -KILL $(ps -o ppid= -p $PPID)
        exec sleep 600'
    has_reports "$stderr" daemon-lost job-not-restartable
}
