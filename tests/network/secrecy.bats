# What a listener on the network, or a reader of freed memory, learns of a job.
# shellcheck disable=SC2016 # the quoted scripts are for other shells

load ../support/hosts
load ../support/capture

setup() {
    hosts_up 3
    hosts_sshd
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    hosts_down
}

@test "a capture shows nothing of a job's command, variables, streams, PMI values, names or files" {
    mkdir hush-folder
    yes hush-content | head -c 1000000 >hush-folder/hush-file
    cat >rank <<'END'
ask() {
    echo "$1" >&"$PMI_FD"
    read -r -u "$PMI_FD" answer
}
ask 'cmd=init pmi_version=1 pmi_subversion=1'
ask 'cmd=get_my_kvsname'
space=${answer##*kvsname=}
ask "cmd=put kvsname=$space key=hush-key$OOB_RANK value=hush-value"
[[ $OOB_RANK == 1 ]] || ask 'cmd=publish_name service=hush-service port=hush-port'
ask cmd=barrier_in
if [[ $OOB_RANK == 1 ]]; then
    ask "cmd=get kvsname=$space key=hush-key0" && echo "${answer##*value=}"
    ask 'cmd=lookup_name service=hush-service' && grep -o hush-port <<<"$answer"
    echo "$1" "$VARIABLE" "$(cat)" "$(uniq "$OOB_PRELOAD_DIR"/*/* | head -n 1)" >&2
fi
ask cmd=barrier_in
ask cmd=finalize
END

    capture_start packets
    run -0 on node1 oobrun --link udp --fanout 1 -H node2,node3 --stdin 1 -x VARIABLE=hush-variable \
        --preload hush-folder bash rank hush-argument <<<hush-input
    on node1 oob copy --link udp --fanout 1 -H node2,node3 hush-folder /run/hush-copy
    capture_end packets

    equal "$(xargs -n 1 <<<"$output" | sort | xargs)" \
        "hush-argument hush-content hush-input hush-port hush-value hush-variable"
    on node3 cmp hush-folder/hush-file /run/hush-copy/hush-file
    (($(tcpdump -r packets -w - udp 2>/dev/null | wc -c) > 4000000))
    not grep -ao -m 1 'hush-[a-z]*' packets
}

# copies_of HEX HOST PROCESS: how often the process's memory holds the key, as bytes and as digits.
copies_of() {
    on "$2" python3 - "$1" "$3" <<'END'
import sys

digits, process = sys.argv[1:]
memory = b""
with open(f"/proc/{process}/maps") as maps, open(f"/proc/{process}/mem", "rb") as bytes_of:
    for span, access, *_ in map(str.split, maps):
        start, end = (int(address, 16) for address in span.split("-"))
        if access.startswith("rw"):
            bytes_of.seek(start)
            memory += bytes_of.read(end - start)
print(memory.count(bytes.fromhex(digits)), memory.count(digits.encode()))
END
}

@test "the job's key lies once in each process that needs it, and in no other" {
    local key process

    printf '#!/bin/bash\nexec ssh "$@" < <(tee "%s/line")\n' "$PWD" >agent
    chmod +x agent
    start job node1 oobrun --rsh ./agent --fanout 1 -H node2,node3 \
        sh -c 'touch "$(hostname)"; exec tail -f /dev/null'
    wait_until test -e node2 -a -e node3
    key=$(jq -er .key line)

    equal "$(copies_of "$key" node2 "$(on node2 pgrep -x oobd)")" "1 0"
    equal "$(copies_of "$key" node2 "$(on node2 pgrep -x oob-shell)")" "0 0"
    for process in $(on node1 pgrep '^oob'); do
        copies_of "$key" node1 "$process"
    done >root
    equal "$(sort root | xargs)" "0 0 1 0"
}
