# What a job makes of each kind of Slurm allocation: its nodes, slots, GPUs and variables.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/slurm

setup_file() {
    slurm_up
}

teardown_file() {
    hosts_down
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    wait_until all_idle
    printf '#!/bin/sh\necho "$(hostname)=$CUDA_VISIBLE_DEVICES"\n' >gpus
    chmod +x gpus
}

teardown() {
    show_started
    on node1 scancel --partition all
}

sorted() {
    sort <<<"$output" | xargs
}

# batch [OPTION]... SCRIPT: runs a batch job, and prints its output.
batch() {
    rm -f status
    on node1 sbatch --quiet --output out "${@:1:$#-1}" --wrap "${*: -1}; echo \$? >status"
    wait_until test -s status
    cat out
    return "$(<status)"
}

@test "each node's ranks get that node's GPUs, for every vendor" {
    on node1 sbatch --quiet --nodelist node2 --gres gpu:1 --wrap 'touch held; exec tail -f /dev/null'
    wait_until test -e held

    run -0 batch --nodelist node2,node3 --nodes 2 --gres gpu:1 'oobrun sh -c "echo \$(hostname) \
        \$CUDA_VISIBLE_DEVICES \$ROCR_VISIBLE_DEVICES \$GPU_DEVICE_ORDINAL \$ZE_AFFINITY_MASK"'
    equal "$(sorted)" "node2 1 1 1 1 node3 0 0 0 0"
}

@test "ranks see all of their node's GPUs, however the job asked for them" {
    local request

    for request in "--ntasks 4 --gpus 4" "--gpus 4 --ntasks-per-gpu 2" "--ntasks 4 --gpus-per-task 1"; do
        # shellcheck disable=SC2086 # several options
        run -0 on node1 salloc --quiet --nodelist node2,node3 --nodes 2 $request \
            env SLURM_EXACT=1 oobrun -N 1 ./gpus
        equal "$(sorted)" "node2=0,1 node3=0,1"
    done

    run -0 on node1 salloc --quiet --nodes 3 --gpus 5 oobrun -N 1 ./gpus
    equal "$(cut -d = -f 2 <<<"$output" | sort | xargs)" "0 0,1 0,1"
}

@test "Slurm's task variables describe each rank" {
    run -0 on node1 salloc --quiet --nodes 2 --ntasks-per-node 2 \
        oobrun sh -c 'echo $SLURM_PROCID/$SLURM_NTASKS:$SLURM_NODEID.$SLURM_LOCALID$SLURM_GTIDS'
    equal "$(sorted)" "0/4:0.0 1/4:0.1 2/4:1.0 3/4:1.1"
}

@test "from inside a step, a job has the whole allocation" {
    local step=(salloc --quiet --nodelist "node2,node3" --nodes 2 --ntasks-per-node 2 srun -N1 -n1)

    run -0 on node1 "${step[@]}" oobrun -n 1 hostname
    contains "$output" node2
    run -0 --separate-stderr on node1 "${step[@]}" oobrun hostname
    equal "$(sorted)" "node2 node2 node3 node3"
}

@test "ranks on oobrun's own node see its private mounts" {
    mkdir private
    echo 'mount -t tmpfs tmpfs private && cp gpus private && oobrun private/gpus' >contained

    run -0 batch --nodelist node3 --ntasks 2 --gres gpu:2 'unshare --mount sh contained'
    equal "$(sorted)" "node3=0,1 node3=0,1"
}

@test "localhost, full names and a file of bare names are matched with the allocation" {
    printf '%s\n' node3.cluster.example NODE2 >hosts

    run -0 batch --nodelist node2,node3 --nodes 2 --ntasks-per-node 2 \
        'oobrun -H localhost:2,node3.cluster.example hostname; oobrun -f hosts hostname'
    equal "$(sort <<<"$output" | uniq -c | xargs)" "4 node2 3 node3"

    run -0 on node1 salloc --quiet --nodelist node2 oobrun -H localhost:2,node2 hostname
    equal "$(sorted)" "node1 node1 node2"
}

@test "a heterogeneous job runs on all its components, each with its own GPUs" {
    run -0 on node1 salloc --quiet --nodelist node2 --ntasks 2 : \
        --nodelist node3,node4 --nodes 2 --gres gpu:1 oobrun ./gpus
    equal "$(sorted)" "node2= node2= node3=0 node4=0"
}

@test "an arbitrary distribution keeps all its ranks" {
    run -0 batch --distribution arbitrary --nodelist node3,node2,node3 --ntasks 3 'oobrun hostname'
    equal "${#lines[@]}" 3
    equal "$(sort -u <<<"$output" | xargs)" "node2 node3"
}

# recipe_block N: the Nth block of commands on the recipe's page.
recipe_block() {
    awk -v wanted="$1" '/^```/ { fences++; next } fences == 2 * wanted - 1' "$TOP/docs/recipes/slurm.md"
}

@test "the recipe for a batch script runs as it is printed" {
    mpicc.mpich -o solver "$TOP/examples/allreduce.c" "$TOP/tests/support/mpich-finalize.c"
    recipe_block 1 >job.sh

    on node1 env UCX_TLS=tcp,self sh -c "$(recipe_block 2)"
    wait_until sh -c '[ "$(grep -sc "has GPUs" job.log)" = 2 ]'
    equal "$(sort job.log | sed 's/^node. //' | xargs)" "has GPUs 0,1 has GPUs 0,1 world 4 hosts 2 sum 6"
}

@test "an instance stands in one step, and its jobs and copies need no other" {
    echo text >file

    run -0 batch --nodelist node2,node3,node4 --nodes 3 --gres gpu:1 "oob start sh -c '
        oobrun ./gpus && oobrun -H node4 ./gpus && oob copy file /run/copied &&
        oobrun cat /run/copied && oobrun -H node3 printenv SLURM_STEP_ID'"
    equal "$(sorted)" "0 node2=0 node3=0 node4=0 node4=0 text text text"
}
