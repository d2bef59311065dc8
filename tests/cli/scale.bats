# 1,024 real daemons on this machine.
# tests/run: no sanitizers
# shellcheck disable=SC2016,SC2089,SC2090 # the quoted script is for the ranks

load ../support/common

# Each rank publishes its host, meets the others in a fence, and prints the host of the next rank.
RANK='
ask() {
    echo "cmd=$*" >&"$PMI_FD"
    read -r reply <&"$PMI_FD"
}
ask init pmi_version=1 pmi_subversion=1
ask get_my_kvsname
space=${reply#*kvsname=}
ask put "kvsname=${space%% *}" "key=host$PMI_RANK" "value=$OOB_HOST"
ask barrier_in
ask get "kvsname=${space%% *}" "key=host$(((PMI_RANK + 1) % PMI_SIZE))"
next=${reply#*value=}
echo "$OOB_HOST ${next%% *}"
ask finalize'

run_ring() {
    oobrun --launcher fork -H 'n[0000-1023]' sh -c "$RANK" && ! pgrep oob
}

@test "1,024 daemons start, fence and end, and none stays" {
    export RANK
    export -f run_ring

    run -0 --separate-stderr isolated run_ring
    equal "$(sort <<<"$output")" \
        "$(paste -d ' ' <(printf 'n%04d\n' {0..1023}) <(printf 'n%04d\n' {1..1023} 0))"
}
