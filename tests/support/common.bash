# What every bats file loads, as `load ../support/common`: the programs on PATH, loopback only,
# waiting, and checks. hosts.bash and guests.bash add several hosts.

bats_require_minimum_version 1.5.0

TOP=$(realpath "${BASH_SOURCE[0]%/*}/../..")
SUPPORT=$TOP/tests/support
OOB_BUILD=$(realpath -m "${OOB_BUILD:-$TOP/build}")
export TOP SUPPORT OOB_BUILD

# Helper programs are built at the top of the build folder too. SUPPORT has virtual-ssh.
[[ $PATH == "$OOB_BUILD":* ]] || export PATH=$OOB_BUILD:$OOB_BUILD/bin:$SUPPORT:$PATH:/usr/sbin:/sbin

export OOB_IFACE=lo
export XDG_CONFIG_HOME=${BATS_FILE_TMPDIR:-$BATS_RUN_TMPDIR}/config

# A bound for what should take a moment, generous enough for a loaded machine.
: "${PATIENCE_SECONDS:=60}"

# Fails the test with a message.
fail() {
    printf '%s\n' "$*" >&2
    return 1
}

# wait_until COMMAND...: repeats the command until it succeeds.
wait_until() {
    local deadline=$((SECONDS + PATIENCE_SECONDS))

    until "$@"; do
        ((SECONDS < deadline)) || fail "still false after $PATIENCE_SECONDS s: $*" || return
        sleep 0.05
    done
}

# not COMMAND...: succeeds if the command runs and fails. Bats does not notice a failed `! COMMAND`.
not() {
    local status=0

    "$@" || status=$?
    ((status != 0 && status != 126 && status != 127))
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] || fail "expected \"$2\" in: $1"
}

# equal ACTUAL EXPECTED
equal() {
    [[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\""
}

# has_reports TEXT TOPIC...: the text holds just those reports, in that order.
has_reports() {
    equal "$(sed -n 's/^ *More: oob-info --explain //p' <<<"$1" | xargs)" "${*:2}"
}

# json_holds JSON CONDITION: the condition is jq's, such as '.link == "ud"'.
json_holds() {
    jq -en "input | $2" <<<"$1" >/dev/null || fail "expected $2 of: $1"
}

# isolated COMMAND...: runs a program or an exported function with a network of loopback alone and
# processes of its own. `ps` shows only those, orphans are reaped, and none outlives the command.
isolated() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --net --uts --pid --fork --kill-child --mount-proc \
        bash -c 'ip link set lo up && "$@"; exit' isolated "$@"
}
