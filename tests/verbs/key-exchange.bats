# The key exchange of a start under Slurm, on UD. The guests have no Slurm, so ssh stands in for srun.

load ../support/guests

@test "a daemon fetches the job's key over the device alone" {
    cd "$BATS_TEST_TMPDIR"
    cat >srun <<END
#!/bin/bash
exec ssh node2 env SLURMD_NODENAME=node2 "$OOB_BUILD/oobd" < <(tee "$PWD/line")
END
    chmod +x srun

    run -0 on node1 env PATH="$PWD:$PATH" SLURM_JOB_NODELIST=node2 oobrun --link ud hostname
    equal "$output" node2
    json_holds "$(<line)" '.key_server and .options.link == "ud"'
}
