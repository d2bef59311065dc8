# Jobs under real sshd that meet loss and a kill at random moments. None may hang, return a false 0
# or leave anything behind, and none that can heal may lose or repeat a byte.
# CHAOS_JOBS and HEALING_JOBS say how many run, and TEST_SEED is the seed of the first.
# A seed fixes what happens and when, though not how the processes are scheduled.
# shellcheck disable=SC2016,SC2034,SC2154 # scripts for the ranks; endings.bash; bats sets $stderr

load ../support/hosts
load ../support/endings

LAUNCH=(--fanout 2 -H "node2,node3,node4" --pmi pmi1 --stdin 1 --grace 0.2)
RANK_HOSTS=(node2 node3 node4)
LINES_A_RANK=20000

# WHOM:SIGNAL:STATUS
STRIKES=(nobody::0 rank:KILL:137 daemon:KILL:125 shell:KILL:125 ssh:KILL:125
    oobrun:KILL:137 oobrun:TERM:143 oobrun:INT:130)
declare -gA COMMANDS=([rank]='^\S*bash \S*/clinger' [daemon]=oobd [shell]=oob-shell [ssh]=sshd)

# A barrier, input and output, and then a wait for the file `go`.
SCRIPT='echo cmd=barrier_in >&$PMI_FD; read -r _ <&$PMI_FD
    touch "past-$rank"
    if ((rank == 1)); then cat; else seq -f "$rank %g" '$LINES_A_RANK'; fi |
        if [[ -e slowly ]]; then split --line-bytes 8K --filter "cat; sleep 0.04"; else cat; fi
    until [[ -e go ]]; do sleep 0.02; done
    echo cmd=finalize >&$PMI_FD; read -r _ <&$PMI_FD
    echo "$rank end"; exit'

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    hosts_up 4
    hosts_sshd
    cut_trains
    for rank in 0 1 2; do
        seq -f "$rank %g" "$LINES_A_RANK" | tee "input-$rank"
        echo "$rank end"
    done >expected

    # One switch turns the loss on for all hosts.
    on switch nft -f - <<<'add table bridge chaos
        add counter bridge chaos lost
        add chain bridge chaos wire { type filter hook forward priority 0; }'
}

teardown() {
    hosts_down
}

# draw NAME COUNT: a number below COUNT that the seed and the name fix.
draw() {
    echo $((0x$(sha256sum <<<"$seed $1" | head -c 8) % $2))
}

# pause NAME: up to 1.2 s, and more often short, since most happens at the start.
pause() {
    sleep "$(($(draw "$1" 35) ** 2))e-3"
}

loss_on() {
    on switch nft 'add rule bridge chaos wire meta l4proto udp numgen random mod 10 0 counter name lost drop'
}

# strike WHOM SIGNAL RANK: by its number if the rank has begun, and otherwise whatever is there.
strike() {
    local host=${RANK_HOSTS[$3]}

    case $1 in
    nobody) ;;
    oobrun) signal job "$2" ;;
    ssh) on "$host" pkill -KILL --newest -x sshd --parent "$(on "$host" cat /run/sshd.pid)" ;;
    *)
        if [[ -e rank-$3 ]]; then
            hit KILL "$3" "$1"
        elif [[ $1 == rank ]]; then
            on "$host" pkill -KILL --oldest -f "${COMMANDS[$1]}"
        else
            on "$host" pkill -KILL --newest -x "${COMMANDS[$1]}"
        fi
        ;;
    esac
}

# Runs the job of $seed, and adds a line on it to the file `tally`.
chaos_job() {
    local whom name due rank losing certain=false

    IFS=: read -r whom name due <<<"${STRIKES[$(draw strike ${#STRIKES[@]})]}"
    rank=$(draw rank 3)
    echo "replay: TEST_SEED=$seed CHAOS_JOBS=1 ($whom $name, rank $rank)" >replay.out
    rm -f rank-* folders-* go
    on switch nft flush chain bridge chaos wire

    { (($(draw early 2))) || pause loss; loss_on; } 3>&- &
    losing=$!
    (($(draw gate 4))) || touch go
    START_INPUT=input-1 start job node1 env --default-signal oobrun "${LAUNCH[@]}" \
        "$SUPPORT/clinger" "$SCRIPT"
    (($(draw starting 3) == 0)) || wait_until test -e "rank-$rank"
    pause strike-time

    # A job that waits for `go` must end by the strike. One that is starting may be missed or have
    # its daemon started again, and one that has `go` may be over.
    [[ -e go || $whom == nobody || $whom == ssh || ! -e rank-$rank ]] || certain=true
    [[ $whom == ssh && -e rank-$rank ]] && due=0
    strike "$whom" "$name" "$rank" 2>/dev/null || name=missed
    "$certain" || touch go
    wait "$losing"

    wait_until test -s job.status
    status=$(<job.status) stderr=$(<job.err)
    if ((status == 0)) && not "$certain"; then
        sort -s -n -k 1,1 job.out | cmp - expected
        equal "$stderr" ""
    else
        equal "$status" "$due"
        [[ $whom == oobrun ]] || contains "$stderr" "${RANK_HOSTS[$rank]}"
    fi
    PATIENCE_SECONDS=10 wait_until is_clean || nothing_is_left
    equal "$(on_all ls -A /dev/shm)" ""
    echo "$whom $name: status $status" >>tally
}

# Runs the job of $seed under --keep-going, and ends the daemon that relays for rank 1 while that
# copies its input. The other ranks must deliver every byte.
healing_job() {
    local names=(KILL TERM) name

    name=${names[$(draw signal 2)]}
    echo "replay: TEST_SEED=$seed HEALING_JOBS=1 (daemon $name)" >replay.out
    rm -f rank-* folders-* past-* go
    touch slowly
    on switch nft flush chain bridge chaos wire
    loss_on

    START_INPUT=input-1 start job node1 env --default-signal oobrun "${LAUNCH[@]}" --keep-going \
        "$SUPPORT/clinger" "$SCRIPT"
    wait_until test -e past-0 -a -e past-1 -a -e past-2
    sleep "$(draw strike-time 800)e-3"
    hit "$name" 0 daemon
    PATIENCE_SECONDS=10 wait_until is_gone 0
    touch go

    wait_until test -s job.status
    equal "$(<job.status)" 125
    grep -v '^0' job.out | sort -s -n -k 1,1 | cmp - <(grep -v '^0' expected)
    contains "$(<job.err)" node2
    not grep -e node3 -e node4 job.err
    PATIENCE_SECONDS=10 wait_until is_clean || nothing_is_left
}

@test "seeded deaths of a relay and 10% loss cost the other hosts no byte" {
    local first=${TEST_SEED:-1} seed

    for ((seed = first; seed < first + ${HEALING_JOBS:-3}; seed++)); do
        healing_job
    done
}

@test "seeded kills and 10% loss give no hang, no false 0 and no orphan" {
    local first=${TEST_SEED:-1} count=${CHAOS_JOBS:-12} seed

    for ((seed = first; seed < first + count; seed++)); do
        chaos_job
    done

    sort tally | uniq -c | sed 's/^/#/' >&3
    json_holds "$(on switch nft -j list counter bridge chaos lost)" \
        ".nftables[1].counter.packets >= $count - 1"
}
