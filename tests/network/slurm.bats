# Starting daemons through real Slurm.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/slurm
load ../support/capture

setup_file() {
    slurm_up
}

teardown_file() {
    hosts_down
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    wait_until all_idle
}

teardown() {
    show_started
    on node1 scancel --partition all
}

ALLOCATE=(salloc --quiet --nodes 3 --ntasks-per-node 2)

nothing_runs_on() {
    not on "$1" pgrep -x 'oobd|tail'
}

start_waiting_job() {
    start job node1 "${ALLOCATE[@]}" oobrun --fanout 1 --peer-timeout 1000 -N 1 \
        sh -c 'touch "$(hostname)"; exec tail -f /dev/null'
    wait_until test -e node2 -a -e node3 -a -e node4
}

@test "the allocation gives the hosts, and one srun starts a tree of daemons" {
    run -0 on node1 "${ALLOCATE[@]}" oobrun --fanout 1 sh -c 'echo "$OOB_RANK $(hostname) $SLURM_STEP_ID"'
    equal "$(sort <<<"$output" | xargs)" "0 node2 0 1 node2 0 2 node3 0 3 node3 0 4 node4 0 5 node4 0"
}

@test "MPICH and Open MPI take their world from oobrun, and not from Slurm's variables" {
    local mpi

    for mpi in mpich openmpi; do
        "mpicc.$mpi" -o allreduce "$TOP/examples/allreduce.c"
        run -0 on node1 "${ALLOCATE[@]}" oobrun --mca mpi_yield_when_idle 1 -n 5 ./allreduce
        equal "$output" "world 5 hosts 3 sum 10"
    done
}

@test "the user's defaults for srun do not reshape the daemons' step" {
    run -0 on node1 "${ALLOCATE[@]}" env SLURM_LABELIO=1 SLURM_STDINMODE=none SLURM_EXPORT_ENV=NONE \
        SLURM_KILL_BAD_EXIT=1 SRUN_CPUS_PER_TASK=2 SLURM_DISTRIBUTION=cyclic oobrun -N 1 hostname
    equal "$(sort <<<"$output" | xargs)" "node2 node3 node4"
}

@test "hosts may be some of the allocation's, in any order" {
    run -0 on node1 "${ALLOCATE[@]}" oobrun -H node4,node2 sh -c 'echo "$OOB_RANK $(hostname)"'
    equal "$(sort <<<"$output" | xargs)" "0 node4 1 node2"
}

@test "a batch script runs two jobs at once, and gets their input and status through" {
    on node1 sbatch --quiet --nodes 3 --output out --wrap '
        oobrun sh -c "touch first; until [ -e second ]; do sleep 0.1; done" &
        echo hello | oobrun -n 1 sh -c "until [ -e first ]; do sleep 0.1; done; cat >second; exit 3"
        second=$?; wait $!; echo $? $second >statuses'
    wait_until test -s statuses
    equal "$(<statuses)" "0 3"
    equal "$(<second)" hello
}

@test "a host outside the allocation is reported in srun's words" {
    run -125 on node1 salloc --quiet --nodelist node2 oobrun -H node3 true
    contains "$output" "Slurm did not start the daemon on node3"
    contains "$output" "srun: error"
}

@test "a host without oobd is named at once, while srun runs on for the others" {
    printf '#!/bin/sh\n[ "$(hostname)" != node3 ] && exec %s/oobd\nexec /nowhere/oobd\n' "$OOB_BUILD" >oobd
    chmod +x oobd

    run -125 on node1 "${ALLOCATE[@]}" oobrun --start-timeout 1000 --daemon ./oobd tail -f /dev/null
    contains "$output" "cannot run oobd on node3"
}

@test "a killed daemon is named without waiting for the peer timeout" {
    start_waiting_job
    on node3 kill -KILL "$(on node3 pgrep --newest -x oobd)"

    run -125 finish job
    contains "$output" "lost the daemon on node3"
    wait_until nothing_runs_on node3
    wait_until nothing_runs_on node4
}

@test "with --keep-going, a killed daemon costs only its own ranks while the step runs on" {
    start job node1 "${ALLOCATE[@]}" oobrun --keep-going --fanout 1 --peer-timeout 3 -N 1 sh -c '
        touch "$(hostname)"
        [ "$OOB_RANK" != 1 ] || exec tail -f /dev/null
        until [ -e go ]; do sleep 0.1; done; echo "$(hostname) finished"'
    wait_until test -e node2 -a -e node3 -a -e node4
    on node3 kill -KILL "$(on node3 pgrep --newest -x oobd)"
    wait_until nothing_runs_on node3
    touch go

    run -125 finish job
    contains "$output" "node2 finished"
    contains "$output" "lost the daemon on node3"
    contains "$output" "node4 finished"
}

@test "killing oobrun ends the step, though the allocation lives on" {
    local host

    start job node1 "${ALLOCATE[@]}" sh -c 'oobrun --peer-timeout 1000 -N 1 \
        sh -c "touch \$(hostname); exec tail -f /dev/null"; sleep 1000'
    wait_until test -e node2 -a -e node3 -a -e node4
    on node1 kill -KILL "$(on node1 pgrep -x oobrun)"

    for host in node2 node3 node4; do
        wait_until nothing_runs_on $host
    done
    signal job HUP
}

# Runs oobd, and keeps what it read in a file named after the node.
recording_daemon() {
    printf '#!/bin/bash\nexec < <(tee "$PWD/$(hostname).input")\nexec %s/oobd\n' "$OOB_BUILD" >oobd
    chmod +x oobd
}

@test "whoever listens to srun's input sees no key that opens the job" {
    local line

    recording_daemon
    capture_start packets
    start job node1 "${ALLOCATE[@]}" oobrun --daemon ./oobd -N 1 \
        sh -c 'touch "$(hostname)"; until [ -e go ]; do sleep 0.1; done'
    wait_until test -e node2 -a -e node3 -a -e node4
    capture_end packets
    line=$(grep -ao -m 1 '{"key":.*}}' packets)
    equal "$line" "$(<node2.input)"

    # With the key that the line shows, the job's endpoint does not even answer.
    jq -c 'del(.key_server) | .host = "node2" | .timeout_ms = 500' <<<"$line" >heard
    run on node2 sh -c '{ cat heard; sleep 2; } | oobd'
    contains "$output" "oobd-failed unreachable node2 no answer"

    touch go
    finish job
}

@test "a second claim to one node's place fails the job, even with --keep-going" {
    cat >oobd <<END
#!/bin/bash
read -r line
[[ \$(hostname) != node3 ]] || { echo "\$line" | $OOB_BUILD/oobd & }
exec $OOB_BUILD/oobd < <(echo "\$line"; exec cat)
END
    chmod +x oobd

    run -125 on node1 "${ALLOCATE[@]}" oobrun --keep-going --daemon ./oobd tail -f /dev/null
    contains "$output" "two daemons claimed the place of node3"
    has_reports "$output" slurm-claimed-twice
}
