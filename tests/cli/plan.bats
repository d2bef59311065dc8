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

@test "--dry-run fails if it cannot write" {
    run -125 bash -c 'oobrun --dry-run x >/dev/full'
}

@test "host files come from a file, a pipe or PBS" {
    printf '\xef\xbb\xbf# rack\r\na slots=2 max_slots=2\r\n\r\nb:1' >hosts
    equal "$(placed --hostfile hosts -n 5 x)" 'a=0,1 b=2,3,4'
    equal "$(placed -machinefile <(echo a 2; echo b) -n 2 x : -n 1 y)" 'a=0,1 b=2'

    printf '%s\n' a a b >nodes
    equal "$(PBS_NODEFILE=nodes placed x)" 'a=0,1 b=2'
}

@test "-H picks among the hosts of a file" {
    printf '%s\n' a:2 b:3 c:4 >hosts
    equal "$(placed -f hosts -H c:1,a x)" 'c=0 a=1,2'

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
    run -2 --separate-stderr oobrun --display-map x
    equal "$output" ''
    # shellcheck disable=SC2154 # run sets it
    contains "$stderr" 'The nearest that oobrun has is --dry-run.'

    run -2 oobrun -n 2 --stdin 2 true
    contains "$output" 'last rank is 1'
}

@test "every option of --help is known, and is in the manual" {
    run -0 oobrun --help
    mapfile -t options < <(grep -oP '^  \K-\S+(, -\S+)*' <<<"$output" | tr -s ', ' '\n')
    ((${#options[@]} > 40))

    for option in "${options[@]}"; do
        not contains "$(oobrun "$option" 2>&1)" option-unknown
        grep -qE -- "\`${option}[\` ]" "$TOP/docs/launching.md" || fail "$option is not in the manual"
    done
}
