# oobrun's command line, host lists and --dry-run. Nothing here starts a rank.

load ../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# placed ARGUMENT...: the rank map, as "a=0,1 b=2".
placed() {
    oobrun --dry-run --json "$@" | jq -r '[.hosts[] | "\(.name)=\(.ranks | join(","))"] | join(" ")'
}

@test "--dry-run shows the map and starts nothing" {
    run -0 oobrun --dry-run --rsh false -H a:2,long-name:2 -n 1 touch ran : -n 4 echo 'a b' $'\e[2J'

    equal "${lines[0]}" 'program 0, rank 0: touch ran'
    contains "${lines[1]}" "program 1, ranks 1-4: echo 'a b' "
    not contains "$output" $'\e'
    equal "${lines[3]}" 'a              3  0-1,4'
    equal "${lines[4]}" 'long-name      2  2-3'
    not test -e ran
}

@test "--dry-run --json is JSON whatever the arguments hold" {
    run -0 oobrun --dry-run --json -H 'me@a:2 port=22' -wdir sub x $'"\n\\' $'\xff' é : -n 1 y

    json_holds "$output" '.size == 3 and .hosts == [{name: "a", user: "me", port: 22, ranks: [0, 1, 2]}]'
    json_holds "$output" '.programs[0].arguments | .[1] == "\"\n\\" and .[3] == "é"'
    json_holds "$output" ".programs[0].wdir == \"$PWD/sub\""
    json_holds "$output" '.programs[1] | .first_rank == 2 and .size == 1'
}

@test "--dry-run and --help say so if they cannot write" {
    for command in 'oobrun --dry-run x' 'oobrun --help' 'oobd --help'; do
        run -125 bash -c "$command >/dev/full"
        contains "$output" 'No space left'
    done
}

@test "host files come from a file, a pipe or PBS" {
    printf '\xef\xbb\xbf# rack\r\na slots=2 max_slots=2\r\n\r\nb:1' >hosts
    equal "$(placed --hostfile hosts -n 5 x)" 'a=0,1 b=2,3,4'
    equal "$(placed -machinefile <(echo a 2; echo b) -n 2 x : -n 1 y)" 'a=0,1 b=2'

    printf '%s\n' a a b >nodes
    equal "$(PBS_NODEFILE=nodes placed x)" 'a=0,1 b=2'
}

@test "every dialect gives the same hosts, however the file was saved" {
    local dialects=('n01:2\nn02:2\nn7' 'n01 slots=2\nn02\tslots = 2 max_slots=4 # rack\nn7 slots=1'
        'n01 2\nn02 2\nn7 1' 'n01\nn01\nn02\nn02\nn7' 'n[01-02]:2,n7')

    for text in "${dialects[@]}"; do
        for saved in "$text" "$text\n\n" "\xef\xbb\xbf${text//\\n/ \\r\\n}" "${text//\\n/\\r}"; do
            equal "$(placed -f <(printf %b "$saved") x)" 'n01=0,1 n02=2,3 n7=4'
        done
    done
}

@test "hosts come from Slurm's and LSF's variables, unless some are named" {
    equal "$(LSB_MCPU_HOSTS='a 2 b 1 ' placed x)" 'a=0,1 b=2'

    export SLURM_JOB_NODELIST='n[09-10],m' SLURM_TASKS_PER_NODE='2(x2),1'
    equal "$(placed x)" 'n09=0,1 n10=2,3 m=4'
    equal "$(placed -H m x)" 'm=0'

    SLURM_TASKS_PER_NODE=2 run -2 oobrun --dry-run x
    contains "$output" 'SLURM_TASKS_PER_NODE: cannot make sense of "2"'
}

@test "command lines for mpiexec and mpirun place ranks as they do" {
    printf '%s\n' a:2 b:1 c:3 >hosts

    equal "$(placed -f hosts -n 8 x)" 'a=0,1,6,7 b=2 c=3,4,5'
    equal "$(placed -f hosts -ppn 1 -n 5 x)" 'a=0,3 b=1,4 c=2'
    equal "$(placed -hosts a,b -ppn 2 -n 3 x : -n 3 y)" 'a=0,1,4,5 b=2,3'
    equal "$(placed --allow-run-as-root --hostfile hosts -np 6 --map-by node x)" 'a=0,3 b=1 c=2,4,5'
    equal "$(placed --oversubscribe -H a -np 1 x : -H b:2 -np 2 y)" 'a=0 b=1,2'
}

@test "-H picks among the hosts of a file" {
    printf '%s\n' a:2 b:3 c:4 >hosts
    equal "$(placed -f hosts -H c:1,a x)" 'c=0 a=1,2'
    equal "$(placed -f hosts -H 'c max_slots=2,a max_slots=9' x)" 'c=0,1 a=2,3'
    equal "$(placed -f <(cat hosts) -n 1 x : -H c y : -H b:1 z)" 'a=0 c=1,2,3,4 b=5'
    equal "$(placed -f hosts -H a x : -f <(echo d:2) y)" 'a=0,1 d=2,3'

    run -2 oobrun --dry-run -f hosts -H d x
    contains "$output" '"d"'
}

@test "a bad host file is reported with file, line and word" {
    printf 'a\nb slots=two\n' >hosts
    run -2 oobrun -f hosts x
    contains "$output" 'hosts, line 2: cannot make sense of "slots=two"'

    run -2 oobrun -f absent x
    contains "$output" 'No such file'
    run -2 oobrun -f . x
    contains "$output" 'Is a directory'
    run -2 oobrun -f /dev/zero x
    contains "$output" 'NUL bytes'
    run -2 oobrun -f /dev/null x
    contains "$output" 'names no host'
}

@test "a hostile name runs nothing" {
    printf '#!/bin/sh\ntouch ran\n' >agent
    chmod +x agent

    # shellcheck disable=SC2016 # the point is that they stay text
    for name in '-oProxyCommand=agent' 'a;agent' '$(agent)' '-l@a'; do
        run -2 oobrun --rsh "$PWD/agent" -H "$name" true
        contains "$output" host-list-invalid
    done
    not test -e ran
}

@test "a job past the limits is refused at once" {
    run -2 oobrun --dry-run -H 'n[1-999999999]m[1-999999999]' x
    contains "$output" '262144 hosts'
    run -2 oobrun --dry-run -H 'n[1-2]' -N 16777216 x
    contains "$output" '33554432 ranks'
}

@test "a removed folder needs -wdir" {
    mkdir gone
    cd gone
    rmdir ../gone

    run -2 oobrun --dry-run x
    contains "$output" current-folder-unknown
    run -0 oobrun --dry-run -wdir / x
}

@test "usage errors give status 2 and a remedy" {
    run -2 --separate-stderr oobrun --dryrun x
    equal "$output" ''
    # shellcheck disable=SC2154 # run sets it
    contains "$stderr" 'The nearest that oobrun has is --dry-run.'

    run -2 oobrun --ports 7000-70 true
    contains "$output" 'cannot use "7000-70" for --ports'
    run -2 oobrun -n 2 --stdin 2 true
    contains "$output" 'last rank is 1'
}

@test "every option of --help is known, and is in the manual" {
    run -0 oobrun --help
    mapfile -t options < <(grep -oP '^  \K-\S+(, -\S+)*' <<<"$output" | tr -s ', ' '\n')
    ((${#options[@]} > 40))

    for option in "${options[@]}"; do
        not contains "$(oobrun "$option" 2>&1)" option-unknown
        grep -qF -- "\\fB${option//-/\\-}\\fP" "$OOB_BUILD/docs/man/oobrun.1" ||
            fail "$option is not in the manual"
    done
}

@test "a subcommand's --help names its own man page, and no option that it refuses" {
    run -0 oob each --help
    contains "$output" "explained in oob-each(1)"
    contains "$output" --tag-output
    not contains "$output" -configfile

    run -2 oob each -configfile programs
    contains "$output" option-unsupported
}
