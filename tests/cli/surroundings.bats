# What a rank finds around it: arguments, environment, folder and processors.
# shellcheck disable=SC2016 # the ranks' shells expand these

load ../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# The stand-in for ssh passes on next to nothing, so all that a rank has came from oobrun.
remote() {
    oobrun --rsh virtual-ssh "$@"
}

# The kernel's numbers of the processors that this test may use, one a line.
own_cpus() {
    python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)), sep="\n")'
}

readonly SHOW_CPUS=(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)

@test "arguments and values pass byte for byte" {
    local odd=$' a\n\'"$(b)\\ \xff\e*= '

    FORWARDED=$odd remote -H a -x "SET=$odd" -genv GLOBAL "$odd" \
        sh -c 'printf "[%s]" "$@" "$FORWARDED" "$SET" "$GLOBAL"' sh "$odd" '' >got

    printf '[%s]' "$odd" '' "$odd" "$odd" "$odd" | cmp - got
}

@test "what belongs to this host stays here, unless asked for" {
    export DISPLAY=:7 SSH_TTY=/dev/none PMI_RANK=9 KEPT=yes

    run -0 remote --pmi none -H a sh -c 'echo "$KEPT,$DISPLAY,$SSH_TTY,$PMI_RANK"'
    equal "$output" 'yes,,,'
    run -0 remote -H a -genvnone -x DISPLAY sh -c 'echo "$KEPT,$DISPLAY"'
    equal "$output" ',:7'
}

@test "--mca reaches Open MPI's variables, or steers the start as it does mpirun's" {
    run -0 oobrun --mca plm_rsh_agent virtual-ssh --mca btl ^openib -H a \
        sh -c 'echo "$(hostname) $OMPI_MCA_btl"'
    equal "$output" 'a ^openib'
}

@test "each program has its own folder, path and variables, and each rank knows its place" {
    mkdir bin sub
    cat >bin/show <<'END'
#!/bin/sh
echo "$RANK/$WORLD_SIZE $OOB_HOST $LOCAL_RANK/$MPI_LOCALNRANKS $OOB_APPNUM $(basename "$(pwd -P)") $A"
END
    chmod +x bin/show

    run -0 remote -H a:2,b --rank-env -genv A all -wdir sub -path "$PWD/bin" -n 1 show \
        : -n 2 -env A own -wdir bin ./show
    equal "$(sort <<<"$output")" $'0/3 a 0/2 0 sub all\n1/3 a 1/2 1 bin own\n2/3 b 0/1 1 bin own'
}

@test "ranks are bound to processors of their own, and by default not at all" {
    mapfile -t cpus < <(own_cpus)

    run -0 taskset -c "${cpus[0]},${cpus[-1]}" oobrun --bind-to hwthread -n 2 "${SHOW_CPUS[@]}"
    equal "$(sort -n <<<"$output" | xargs)" "${cpus[0]} ${cpus[-1]}"

    run -0 oobrun "${SHOW_CPUS[@]}"
    equal "$output" "$("${SHOW_CPUS[@]}")"
}

@test "binding stays inside the given mask" {
    local cpu level
    cpu=$(own_cpus | tail -n 1)

    for level in core package; do
        run -0 taskset -c "$cpu" oobrun --bind-to $level -n 2 "${SHOW_CPUS[@]}"
        equal "$(xargs <<<"$output")" "$cpu $cpu"
    done

    run -125 taskset -c "$cpu" oobrun --cpus-per-rank 2 true
    contains "$output" 'cannot give a rank 2 cores'
}

@test "--report-bindings has a line for each rank" {
    HWLOC_SYNTHETIC='package:2 core:2 pu:2' run -0 \
        oobrun --launcher fork --pmi none -H a:2,b --map-by package:PE=2 --report-bindings true

    equal "$(sort <<<"$output")" 'rank 0 on a: bound to cpus 0-3 (package 0, numa 0, core 0-1)
rank 1 on a: bound to cpus 4-7 (package 1, numa 0, core 2-3)
rank 2 on b: bound to cpus 0-3 (package 0, numa 0, core 0-1)'
}

@test "rdma-core is needed only on a host that has RDMA" {
    touch libibverbs.so.1 librdmacm.so.1

    LD_LIBRARY_PATH=$PWD run -125 isolated sh -ec 'mount -t tmpfs tmpfs /sys/class
        [ ! -e /dev/infiniband ] || { mount -t tmpfs tmpfs /dev && mknod /dev/null c 1 3; }
        oobd --version >/dev/null
        oobrun --rsh virtual-ssh -H a echo without
        mkdir /sys/class/infiniband_verbs
        oobrun --rsh virtual-ssh -H a echo with'
    equal "${lines[0]}" without
    contains "${lines[1]}" 'cannot load the RDMA libraries'
}

@test "hwloc is needed only to bind" {
    touch libhwloc.so.15

    LD_LIBRARY_PATH=$PWD run -0 oobrun --pmi pmi1 true
    LD_LIBRARY_PATH=$PWD run -125 oobrun --pmi pmi1 --bind-to core true
    contains "$output" 'cannot find the processors'
}
