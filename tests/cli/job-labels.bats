# Labels, files and folding: the options that say where the ranks' output goes, and how it looks.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

BOTH='echo "out $rank"; echo "err $rank" >&2'

@test "labels name the host, follow a pattern, or tell the time" {
    equal "$(launch --label-host echo x | sort | xargs)" "a: x b: x c: x d: x"

    run -0 --separate-stderr ranks -prepend-pattern '%r|%g|%p|%h|%s|%% ' "((rank != 3)) || { $BOTH; }"
    equal "$output" "3|0|3|d|stdout|% out 3"
    equal "$stderr" "3|0|3|d|stderr|% err 3"

    local before=$EPOCHSECONDS
    run -0 launch -n 1 --timestamp-output --tag-output echo x
    [[ $output =~ ^(.{24})'[1,0]<stdout>:x'$ ]]
    (($(date -d "${BASH_REMATCH[1]}" +%s) >= before - 1))
    [[ $(launch -n 1 --output timestamp echo x) =~ ^.{24}'<stdout>:x'$ ]]

    run -2 --separate-stderr launch -prepend-pattern %x true
    reports option-value-invalid
}

@test "--merge-stderr-to-stdout keeps the order of a rank's lines" {
    run -0 --separate-stderr ranks -n 1 --output tag,merge-stderr-to-stdout 'echo 1; echo 2 >&2; echo 3'
    equal "$output" $'[1,0]<stdout>:1\n[1,0]<stdout>:2\n[1,0]<stdout>:3'
    equal "$stderr" ""
}

@test "Hydra's patterns fill the same files as under Hydra" {
    local options=(-n 2 -prepend-pattern '%r/%g: ' -outfile-pattern 'out.%r' -errfile-pattern err)
    local script='echo "out $PMI_RANK"; echo "err $PMI_RANK" >&2'

    mkdir ours theirs
    equal "$(cd ours && oobrun "${options[@]}" sh -c "$script" 2>&1)" ""
    (cd theirs && mpiexec.hydra "${options[@]}" sh -c "$script" </dev/null)
    equal "$(cd ours && grep . ./* | sort)" "$(cd theirs && grep . ./* | sort)"
    equal "$(sort ours/err | xargs)" "0/0: err 0 1/0: err 1"
}

@test "ranks that share a file do not mix their lines, and the other stream is still printed" {
    run -0 --separate-stderr ranks -N 2 -outfile-pattern 'logs/%h' \
        'printf "$rank"; sleep 0.2; echo "$rank"; ((rank)) || echo error >&2'
    equal "$stderr" error
    equal "$(sort logs/d | xargs)" "66 77"
}

@test "a pattern that names one of oobrun's own streams writes over nothing there" {
    {
        echo first
        ranks -errfile-pattern /dev/stdout 'echo out; echo err >&2'
        echo last
    } >log
    equal "$(sed -n '1p;$p' log | xargs)" "first last"
    equal "$(sort log | xargs)" "err err err err first last out out out out"

    echo earlier >log
    # shellcheck disable=SC2094 # the same file is the point
    ranks -n 1 -outfile-pattern log 'echo out' 2>>log
    equal "$(xargs <log)" "earlier out"
}

@test "--output-filename and --output print as well as write, unless told :nocopy" {
    run -0 --separate-stderr ranks -n 1 --output-filename 'a:b%' "$BOTH"
    equal "$output, $stderr, $(cat a:b%/rank-0.{out,err} | xargs)" "out 0, err 0, out 0 err 0"

    run -0 ranks -n 1 --output dir=quiet:nocopy "$BOTH"
    equal "$output$(<quiet/rank-0.out)" "out 0"

    run -0 ranks -n 1 --output TAG,file=new/log "$BOTH"
    equal "$(<new/log.0.err)" "[1,0]<stderr>:err 0"

    run -2 --separate-stderr launch --output xml true
    reports option-value-invalid
}

@test "-b prints equal output once, under its hosts, and errors at once" {
    run -0 --separate-stderr oobrun --rsh virtual-ssh -H 'n[1-5]' -b bash -c 'case $OOB_RANK in
        2) printf odd; echo oops >&2 ;;
        4) ;;
        *) seq 2 ;;
        esac'
    equal "${output//---------------/-}" $'-\nn[1-2,4] (3)\n-\n1\n2\n-\nn3\n-\nodd'
    equal "$stderr" "n3: oops"

    run -0 ranks -b -N 2 'echo $((rank == 7))'
    equal "${output//---------------/-}" $'-\na,b,c,d (ranks 0-6)\n-\n0\n-\nd (rank 7)\n-\n1'

    run -2 --separate-stderr launch -b --output-dir logs true
    reports fold-impossible
}
