# Jobs of clingers, and the ways to end them that are tried on every kind of host.
#
# Load it after hosts.bash or guests.bash, and work in the test's own folder. oobrun runs on node1,
# with the options in LAUNCH, which must place rank N below the daemon of rank N-1 for each odd N.
# RANK_HOSTS says on which of HOSTS each rank's processes are, and RANK_NAMES what oobrun calls it.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $output and $stderr

# job_start [OPTION]... SCRIPT: starts a job, and waits until its ranks are in place.
job_start() {
    rm -f rank-* folders-*
    # The outer shell stands between, because nsenter stops when its child does.
    start job node1 sh -c '"$@"; exit' - sh -c 'echo $$ >job.pid; exec "$@"' - \
        oobrun "${LAUNCH[@]}" --grace 0.2 "${@:1:$#-1}" "$SUPPORT/clinger" "${!#}"
    wait_until ranks_are_ready
}

ranks_are_ready() {
    local rank

    for rank in "${!RANK_HOSTS[@]}"; do
        [[ -e rank-$rank ]] || return
    done
}

# job_ends STATUS: leaves the job's output in $output and $stderr.
job_ends() {
    run "-$1" --separate-stderr finish job
}

# process_of RANK rank|shell|daemon
process_of() {
    local -A field=([rank]=1 [shell]=2 [daemon]=3)

    cut -d ' ' -f "${field[$2]}" "rank-$1"
}

# hit SIGNAL RANK rank|shell|daemon
hit() {
    on "${RANK_HOSTS[$2]}" kill -s "$1" "$(process_of "$2" "$3")"
}

# state_is RANK LETTERS: as in the STAT column of ps.
state_is() {
    [[ $(on "${RANK_HOSTS[$1]}" ps -o stat= -p "$(process_of "$1" rank)") == ["$2"]* ]]
}

is_gone() {
    not state_is "$1" RSDT
}

# Prints the job's processes and temporary folders that are still there.
leftovers() {
    on_all sh -c 'pgrep -af "^(straggler|\S*oobd$|oob-shell$|\S*oobrun |ssh |\S*bash \S*/clinger)"
        cat folders-* 2>/dev/null | xargs -r ls -d 2>/dev/null; true'
}

is_clean() {
    [[ -z $(leftovers) ]]
}

nothing_is_left() {
    equal "$(leftovers)" ""
}

# ---- Scenes ----

ends_by_itself() {
    job_start 'until [[ -e go ]]; do sleep 0.05; done; echo "bye $rank"; exit'
    contains "$(leftovers)" straggler
    contains "$(leftovers)" /oob.

    touch go
    job_ends 0
    equal "$(sort <<<"$output")" "$(printf 'bye %s\n' "${!RANK_HOSTS[@]}")"
    equal "$stderr" ""
    nothing_is_left
}

ends_by_a_failure() {
    job_start 'trap "exit 9" TERM; ((rank != 1)) || { all_ready; exit 7; }'
    job_ends 7
    contains "$stderr" "rank 1 on ${RANK_NAMES[1]} exited with status 7"
    equal "$(grep -c '^oobrun:' <<<"$stderr")" 1
    nothing_is_left
}

# ends_by_signal NAME: the ranks' last words arrive, and what they return does not count.
ends_by_signal() {
    job_start --grace 60 "trap 'echo got $1; pkill -KILL -g 0 -f ^straggler
        pkill -KILL -P \$PPID -f ^straggler; exit 0' $1; touch trapped-$1-\$rank"
    for rank in "${!RANK_HOSTS[@]}"; do
        wait_until test -e "trapped-$1-$rank"
    done

    signal job "$1"
    job_ends $((128 + $(kill -l "$1")))
    equal "$(grep -cx "got $1" <<<"$output")" "${#RANK_HOSTS[@]}"
    contains "$stderr" job-interrupted
    nothing_is_left
}

ends_when_oobrun_is_killed() {
    job_start 'trap "" TERM'
    signal job KILL
    PATIENCE_SECONDS=${1:-$PATIENCE_SECONDS} wait_until is_clean
}

# ends_when_a_daemon_is_killed RANK shell|daemon
ends_when_a_daemon_is_killed() {
    local -A lost=([daemon]="the daemon" [shell]="the job's oob-shell")

    job_start ''
    hit KILL "$1" "$2"
    job_ends 125
    contains "$stderr" "lost ${lost[$2]} on ${RANK_NAMES[$1]}"
    equal "$(grep -c '^oobrun:' <<<"$stderr")" 1
    wait_until is_clean
}

# outlasts_a_suspension PEER-TIMEOUT: in whole seconds.
outlasts_a_suspension() {
    local rank

    job_start --peer-timeout "$1" 'until [[ -e go ]]; do sleep 0.05; done; exit'
    signal job TSTP
    for rank in "${!RANK_HOSTS[@]}"; do
        wait_until state_is "$rank" T
    done
    wait_until on node1 pgrep --runstates T -x oobrun

    touch go
    sleep $(($1 + 1)) # the time itself is what is tested
    state_is 1 T
    signal job CONT
    job_ends 0
    equal "$stderr" ""
    nothing_is_left
}
