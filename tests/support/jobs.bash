# Runs commands that print TAP, JOBS of them at a time, and counts their results for tests/run.

readonly JOB_SECONDS=1800
readonly SHOWN_LINES=150

declare -A running=() # process ids by name
declare -A failed_jobs=()
passed=0
failed=0
cpu_seconds=0

# jobs_begin LOG-FOLDER
jobs_begin() {
    logs=$1
    rm -rf "$logs"
    mkdir -p "$logs"
    trap 'pkill --parent "$(IFS=, && echo "${running[*]}")"; exit 130' INT TERM HUP

    # Each job announces its end here, since `wait -n` misses one that has ended by a signal.
    mkfifo "$logs/ends"
    exec {ends}<>"$logs/ends"
    rm "$logs/ends"
}

log_of() {
    echo "$logs/${1//[ \/]/-}.log"
}

# count_results LOG STATUS: prints how many passed and failed. A job that did not run to its end,
# or ran nothing, has failed once even if no test says so.
count_results() {
    awk -v status="$2" '
        /^ok( |$)/ { if (tolower($0) ~ /# (skip|todo)/) failed++; else passed++ }
        /^not ok( |$)/ { failed++ }
        /^1\.\.[0-9]+/ { planned = substr($1, 4) + 0 }
        END {
            if (!failed && (status != 0 || !passed || passed < planned)) failed = 1
            print passed + 0, failed + 0
        }' "$1"
}

reap_job() {
    local status seconds user system name log good bad

    read -r status seconds user system name <&"$ends"
    log=$(log_of "$name")
    unset 'running[$name]'

    read -r good bad < <(count_results "$log" "$status")
    ((passed += good, failed += bad, cpu_seconds += user + system))
    printf '%-4s %-44s %4d of %-4d %4d s %4d s of CPU\n' \
        "$( ((bad)) && echo FAIL || echo ok)" "$name" "$good" $((good + bad)) "$seconds" \
        $((user + system))

    if ((bad)); then
        failed_jobs[$name]=1
        grep -avP '^ok (?!.*# (?i)skip)' "$log" | tail -n "$SHOWN_LINES" | sed 's/^/     /'
        echo "     status $status; all of it is in $log"
    fi
}

# job NAME COMMAND...: starts a program or an exported function once fewer than JOBS run. The jobs
# that the whole run waits for longest set NICENESS=0.
job() {
    while ((${#running[@]} >= JOBS)); do
        reap_job
    done

    # What bash starts in the background ignores INT and QUIT, and tests of signals would inherit
    # that.
    {
        local TIMEFORMAT='%0R %0U %0S' log

        log=$(log_of "$1")
        { time nice -n "${NICENESS:-6}" timeout --verbose --kill-after 10 "$JOB_SECONDS" env --default-signal \
            bash -o pipefail -c '"$@"' job "${@:2}" </dev/null &>"$log" {ends}>&-; } 2>"$log.time"
        echo "$? $(tail -n 1 "$log.time") $1" >&"$ends"
        rm "$log.time"
    } &
    running[$1]=$!
}

# job_wait NAME: waits for that job, and is false if it has failed.
job_wait() {
    while [[ ${running[$1]-} ]]; do
        reap_job
    done
    [[ ! ${failed_jobs[$1]-} ]]
}

# Waits for all jobs, prints the total and exits.
jobs_end() {
    while ((${#running[@]} > 0)); do
        reap_job
    done
    ((failed == 0)) || printf 'failed: %s\n' "${!failed_jobs[@]}" | sort
    printf '%d min %d s in all, with %d s of CPU\n' $((SECONDS / 60)) $((SECONDS % 60)) "$cpu_seconds"
    echo "$passed passed, $failed failed"
    exit $((failed > 0))
}
