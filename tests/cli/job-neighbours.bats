# A job among others on its hosts: what it costs while idle, and what cannot disturb it.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/isolated

# How often the launcher's threads have been given a processor.
wakings() {
    on node1 sh -c 'for process in $(pgrep -x "oobrun|oob-root|oobd|oob-shell"); do
        cat /proc/$process/task/*/schedstat; done' | awk '{ sum += $3 } END { print sum }'
}

@test "stray packets, and garbage on another job's PMI socket, leave a job alone" {
    job_start --pmi pmi1 'until [[ -e go ]]; do sleep 0.05; done
        echo cmd=barrier_in >&$PMI_FD; read -r reply <&$PMI_FD; echo "${reply%% *}"
        echo cmd=finalize >&$PMI_FD; read -r _ <&$PMI_FD; exit'

    # The test's host has loopback to itself, so these ports are the job's.
    on node1 ss -Hlun src 127.0.0.1 | grep -oP '127\.0\.0\.1\S*:\K\d+' >ports
    (($(wc -l <ports) >= 5))
    on node1 bash -c 'while read -r port; do
        for size in 1 16 64 1400 60000; do
            dd if=/dev/urandom bs=$size count=20 status=none >/dev/udp/127.0.0.1/$port
        done
    done <ports'

    run -1 --separate-stderr on node1 oobrun "${LAUNCH[@]}" \
        bash -c '((OOB_RANK != 3)) || printf "\377\0garbage\n" >&$PMI_FD; exec sleep 600'
    contains "$stderr" "rank 3 on d"

    touch go
    job_ends 0
    equal "$(uniq -c <<<"$output" | xargs)" "4 cmd=barrier_out"
    equal "$stderr" ""
    nothing_is_left
}

is_quiet() {
    local before

    before=$(wakings)
    sleep 2
    ((before > 0 && $(wakings) - before < 5))
}

@test "nothing in an idle job polls: 2 s pass in which its processes wake under 5 times in all" {
    job_start ''
    wait_until is_quiet
}
