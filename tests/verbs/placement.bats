# What is asked of the hosts before ranks start, over UD.

load ../support/guests

@test "a pattern counts the guests' own cores, and a training job's ranks meet" {
    local ranks=$(($(on node1 nproc) + $(on node2 nproc)))

    run -0 --separate-stderr on node1 oobrun --link ud -H node1,node2 --map-by ppr:1:hwthread \
        --pmi none --rank-env "$SUPPORT/meet"
    [[ $output == "$ranks ranks met at "* && $output != *127.0.0.1 ]] || fail "$output"
}
