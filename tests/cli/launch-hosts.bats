# What oobrun learns from the hosts before it starts ranks: their processors, their GPUs, and where
# the ranks of a training job meet.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load ../support/common

# A host named hN has N packages of two cores, and any other is down.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cat >shaped-ssh <<'SCRIPT'
#!/bin/sh
host=$1
shift
echo "$host" >>"${0%/*}/logins"
case $host in h*) ;; *) exit 255 ;; esac
exec virtual-ssh "$host" "export HWLOC_SYNTHETIC='package:${host#h} core:2 pu:1';" "$@"
SCRIPT
    chmod +x shaped-ssh
    START=(--rsh "$PWD/shaped-ssh")
}

# bound COMMAND...: the host and processors of each rank that the command's oobrun starts.
bound() {
    timeout "$PATIENCE_SECONDS" "$@" --pmi none --report-bindings true 2>&1 | sort |
        sed -nE 's/^rank . on (.*): .* cpus (\S+) .*/\1:\2/p' | xargs
}

@test "a pattern follows each host's own packages, with one login each" {
    equal "$(bound oobrun "${START[@]}" -H h1,h3 --map-by ppr:1:package:PE=2)" 'h1:0-1 h3:0-1 h3:2-3 h3:4-5'
    equal "$(sort logins | xargs)" 'h1 h3'
    equal "$(bound oob start "${START[@]}" -H h1:2,h2:4 -- oobrun --npersocket 1)" 'h1:0-1 h2:0-1 h2:2-3'
}

@test "wide ranks go on to the next host when the cores are taken" {
    equal "$(bound oobrun "${START[@]}" -H h2:8,h3:8,h4:8 -n 4 --map-by slot:PE=2)" 'h2:0-1 h2:2-3 h3:0-1 h3:2-3'
}

@test "a host that is down when asked costs what it costs any job" {
    run -125 --separate-stderr oobrun "${START[@]}" -H h2,down --npersocket 1 --keep-going echo ran
    equal "$output" $'ran\nran'
    has_reports "$stderr" daemon-start-failed

    run -125 oobrun "${START[@]}" -H down --npersocket 1 true
    has_reports "$output" daemon-start-failed
    run -0 oobrun "${START[@]}" -H h2,down --npersocket 1 -n 2 true
}

@test "jobs that run together in an instance get different cores and GPUs, or wait" {
    cat >script <<'SCRIPT'
hold='echo $CUDA_VISIBLE_DEVICES >$0; until [ -e go ]; do sleep 0.02; done'
for name in one two three; do
    oobrun --pmi none -n 1 --gpus-per-rank 2 --cpus-per-rank 2 --report-bindings sh -c "$hold" $name 2>$name.cpus &
    [ $name = three ] || until [ -s $name ]; do sleep 0.02; done
done
until oob jobs | grep -q queued; do sleep 0.02; done
touch go
wait
oobrun -n 3 --gpus-per-rank 2 true
SCRIPT
    CUDA_VISIBLE_DEVICES=4,5,6,7 run -2 timeout "$PATIENCE_SECONDS" oob start "${START[@]}" -H h4:8 -- sh script
    has_reports "$output" too-few-gpus
    equal "$(cat one two | xargs)" '4,5 6,7'
    [[ $(<three) == @(4,5|6,7) ]]
    contains "$(<one.cpus)" 'cpus 0-1 '
    contains "$(<two.cpus)" 'cpus 2-3 '
}

@test "--rank-env gives all of torchrun's variables, and a port that is free" {
    local script='echo $RANK $ROLE_RANK $LOCAL_RANK $GROUP_RANK / $WORLD_SIZE $ROLE_WORLD_SIZE $LOCAL_WORLD_SIZE $GROUP_WORLD_SIZE / ${OMP_NUM_THREADS-unset} $TORCHELASTIC_MAX_RESTARTS'

    run -0 --separate-stderr oobrun --rsh virtual-ssh -H a:2,b --pmi none --rank-env sh -c "$script"
    equal "$(sort <<<"$output")" $'0 0 0 0 / 3 3 2 2 / 1 0\n1 1 1 0 / 3 3 2 2 / 1 0\n2 2 0 1 / 3 3 1 2 / unset 0'

    run -0 timeout "$PATIENCE_SECONDS" oobrun --rsh virtual-ssh -H a,b,c,d --rank-env "$SUPPORT/meet"
    equal "$output" '4 ranks met at 127.0.0.1'
}

@test "the user's own meeting point and threads stand" {
    MASTER_PORT=29500 OMP_NUM_THREADS=3 run -0 oobrun -n 2 --pmi none --rank-env -x MASTER_ADDR=there \
        sh -c 'echo $MASTER_ADDR:$MASTER_PORT $OMP_NUM_THREADS'
    equal "${lines[1]}" 'there:29500 3'
}

@test "a restart is counted, under the same run id" {
    run -0 --separate-stderr oobrun --rsh virtual-ssh -H a,b --pmi none --rank-env --max-restarts 2 sh -c '
        [ $RANK = 0 ] || exit 0
        echo $TORCHELASTIC_RESTART_COUNT/$TORCHELASTIC_MAX_RESTARTS $TORCHELASTIC_RUN_ID
        [ $MASTER_PORT -gt 0 ] && [ $TORCHELASTIC_RESTART_COUNT = 1 ]'
    [[ ${lines[0]} == '0/2 '+([0-9]) ]]
    equal "${lines[1]}" "1/2 ${lines[0]#* }"
}

@test "the ranks do not wait for a meeting point on a host that is down" {
    run -125 --separate-stderr timeout "$PATIENCE_SECONDS" oobrun "${START[@]}" -H down,h1 --pmi none --rank-env --keep-going printenv RANK
    equal "$output" 1
}

as_node1() {
    isolated bash -c 'hostname node1 && mount --bind hosts /etc/hosts &&
        ip address add 10.9.0.1/24 dev lo && ip address add fd09::1/64 dev lo && "$@"' - "$@"
}

@test "this host's aliases in /etc/hosts are one host, which needs no login" {
    printf '%b\n' '127.0.0.1 localhost' '' '10.9.0.1\tib.example node1-ib # other' 'fd09::1 node1-v6' \
        '10.8.0.2 other' >hosts

    run -0 as_node1 oobrun "${START[@]}" --pmi none -H node1-ib,node1,IB.example,node1-v6 \
        sh -c 'echo $OOB_HOST:$OOB_LOCAL_RANK'
    equal "$(sort <<<"$output" | xargs)" 'node1-ib:0 node1-ib:1 node1-ib:2 node1-ib:3'
    [[ ! -e logins ]]

    run -0 as_node1 oobrun --dry-run --json -H 'node1,other,node1-ib port=2222' true
    equal "$(jq -r '.hosts[].name' <<<"$output" | xargs)" 'node1 other node1-ib'
}
