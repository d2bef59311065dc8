# Rank files, files of programs and of options, and settings meant for another launcher.
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load ../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
}

# placed ARGUMENT...: the rank map, as "a=0,1 b=2".
placed() {
    oobrun --dry-run --json "$@" | jq -r '[.hosts[] | "\(.name)=\(.ranks | join(","))"] | join(" ")'
}

# bound ARGUMENT...: each rank's host and processors, on two packages of four cores.
bound() {
    HWLOC_SYNTHETIC='package:2 l3:2 core:2 pu:1' oobrun --launcher fork --pmi none \
        --report-bindings "$@" true 2>&1 | sort | sed -E 's/^rank . on (.*): .* cpus (\S+) .*/\1:\2/' | xargs
}

# saved TEXT: the text as people save it, in the files that it prints the names of.
saved() {
    printf %b "$1" >plain
    printf %b "\xef\xbb\xbf# ours\r\n\r\n  ${1//\\n/ \\t\\r\\n}\r\n\r\n" >windows
    printf %b "${1//\\n/ # why\\r}" >mac
    echo plain windows mac
}

@test "Grid Engine's file and the variables for a host file give the hosts" {
    printf '%s\n' 'h1 2 all.q@h1 UNDEFINED' 'h2 1 all.q@h2 0,0:0,1' 'h1 1 big.q@h1 <NULL>' >engine
    equal "$(PE_HOSTFILE=engine placed x)" 'h1=0,1,2 h2=3'
    equal "$(placed --hostfile engine x)" 'h1=0,1,2 h2=3'

    printf '%s\n' h1 h1 h2 h1 >hosts
    equal "$(placed -f hosts x)" 'h1=0,1,3 h2=2'
    equal "$(HYDRA_HOST_FILE=hosts placed x)" 'h1=0,1,3 h2=2'
    equal "$(I_MPI_HYDRA_HOST_FILE=hosts placed x)" 'h1=0,1,3 h2=2'
    equal "$(OMPI_MCA_orte_default_hostfile=hosts placed x)" 'h1=0,1,2 h2=3'
    equal "$(placed --default-hostfile hosts x : -H h3 y)" 'h1=0,1,2 h2=3 h3=4'
    equal "$(LSB_MCPU_HOSTS='a 1' placed --default-hostfile <(echo '# none') x)" 'a=0'
    equal "$(placed -machinefile <(printf '%s slots=1\n' a b a) x)" 'a=0,1 b=2'
    equal "$(placed --map-by seq:file=hosts x)" 'h1=0,1,3 h2=2'
}

@test "a long file past the limits is refused before any range is expanded" {
    { echo 'not;a-name'; yes 'h[1-262144]' | head -65; } >hosts
    run -2 oobrun -f hosts x
    contains "$output" 'hosts, line 65: "h[1-262144]" takes the list past 16777216 slots'
}

@test "a rank file gives each rank its host and cores, however it was saved" {
    for file in $(saved 'rank 1=a slot=2\nrank 0 = b slot = 1:0-1\nrank 2=b slot=0:*\nRANK 3=a slot=0, 3'); do
        equal "$(bound --rankfile "$file")" 'b:4-5 a:2 b:0-3 a:0,3'
    done
    printf 'rank %s\n' '0=a slot=S1:C1' '1=a slot=s0:c0-1;S1:0,C3' '2=a slot=S1' '3=a slot=S0,1' >lettered
    equal "$(bound --rankfile lettered)" 'a:5 a:0-1,4,7 a:4-7 a:0-7'
    contains "$(bound --rankfile <(echo rank 0=a slot=S1-2))" processors-absent
    equal "$(placed --map-by rankfile:file=plain -n 1 x : y)" 'b=0,2 a=1,3'
    equal "$(placed -H a,b -rf <(echo rank 0=+n1 slot=0) x)" 'b=0'
}

@test "a mistake in a rank file is reported with its line" {
    while IFS='|' read -r line words; do
        printf 'rank 0=a slot=0\n%s\n' "$line" >ranks
        run -2 oobrun -H a,b --rankfile ranks x
        contains "$output" 'ranks, line 2'
        contains "$output" "$words"
    done <<'LINES'
rank 0=b slot=1|Rank 0 was placed before
rank 2=b slot=1|no line places rank 1
rank 1=c slot=1|not among the job's hosts
rank 1=+n2 slot=1|no such host
rank 1=b slot=3-1|Cores are written
rank 1=b slot=1 2|Cores are written
rank 1=-oX slot=1|A host's name
rank 1=b|A line reads like this
LINES

    run -2 oobrun --rankfile absent x
    has_reports "$output" file-unreadable
    run -2 oobrun -n 2 --rankfile <(echo rank 0=a slot=0) x
    has_reports "$output" too-few-slots
    contains "$(bound --rankfile <(echo rank 0=a slot=7-8))" processors-absent
}

@test "a rank file cannot use a host that is left out" {
    printf '%s\n' 'rank 0=a slot=0' 'rank 1=b slot=0' >ranks
    run -2 oobrun --dry-run --rankfile ranks --exclude b x
    contains "$output" 'ranks, line 2'
    run -2 oobrun --dry-run -H a,b --rankfile <(echo rank 0=+n1 slot=0) --exclude b x
    contains "$output" 'left out by --exclude'
    run -2 oobrun --dry-run --rankfile <(echo rank 0=localhost slot=0) --nolocal x
    contains "$output" 'left out by --exclude or --nolocal'
    equal "$(placed --rankfile ranks --nolocal --exclude c x)" 'a=0 b=1'
}

@test "lists of processors bind as written" {
    equal "$(bound -H a:3 --cpu-set 2-3,6)" 'a:2-3,6 a:2-3,6 a:2-3,6'
    equal "$(bound -H a:3 --cpu-set 2-3,6 --bind-to core)" 'a:2 a:3 a:6'
    equal "$(bound -H a:3 --map-by pe-list=6,2-3:ordered)" 'a:6 a:2 a:3'
    equal "$(bound -f <(printf '%s\n' 'a:2 binding=user:3+5,1' b:2) -bind-to l3cache)" 'a:3,5 a:1 b:0-1 b:2-3'
    equal "$(I_MPI_PIN_DOMAIN=auto bound -H a:2,b:3)" 'a:0-3 a:4-7 b:0-1 b:2-3 b:4-5'
    contains "$(bound -H a --bind-to l2cache)" level-absent

    run -2 oobrun -f <(printf '%s\n' a 'b binding=cores') x
    contains "$output" 'line 2: cannot make sense of "binding=cores"'
}

@test "a file of programs runs as its lines would between colons" {
    local text='-genv ALL 1\n-n 2 sh -c '\''echo "$OOB_RANK $ALL #"'\''\n-n 1 -env OWN "a b" printenv OWN'

    for file in $(saved "$text"); do
        equal "$(oobrun --pmi none -configfile "$file" | sort)" $'0 1 #\n1 1 #\na b'
    done
    printf '%s\r\n' "-H a -np 1 \\" '  x :' '-H b:2 y' >apps
    equal "$(placed --app apps)" 'a=0 b=1,2'
}

@test "a mistake in a file of programs is reported with its line" {
    while IFS='|' read -r line words; do
        printf 'x\n%s\n' "$line" >apps
        run -2 oobrun --app apps
        contains "$output" "$words"
    done <<'LINES'
-n two y|"two" for -n (apps, line 2)
--hostfiel f y|--hostfiel (apps, line 2)
y "a|apps, line 2
-n 1 : y|apps, line 2
--app apps|(apps, line 2)
-n 1|no program at the end of apps
LINES

    run -2 oobrun --app apps y
    contains "$output" 'names a program too'
}

@test "--tune reads options and parameters" {
    printf '%s\n' '-x A=1 --mca btl self' 'pml = ob1' 'rmaps_base_n_pernode=2' 'mca_base_env_list = B=2;C=3' >tuned
    run -0 oobrun --pmi none --tune tuned sh -c 'echo $OOB_SIZE $A $B $C $OMPI_MCA_btl $OMPI_MCA_pml'
    equal "${lines[1]}" '2 1 2 3 self ob1'
}

@test "the launcher's settings in the user's mca-params.conf count, after all others" {
    mkdir .openmpi .prte
    printf '%s\n' a:2 b:2 >hosts
    printf '%s\r\n' "# orte_launch_agent = don't" 'btl = self' 'rmaps_base_mapping_policy = slot' \
        " orte_default_hostfile = \"$PWD/hosts\" " 'rmaps_base_mapping_policy=node' \
        >.openmpi/mca-params.conf
    equal "$(placed x)" 'a=0,2 b=1,3'
    equal "$(placed --map-by slot x)" 'a=0,1 b=2,3'
    equal "$(OMPI_MCA_rmaps_base_mapping_policy=slot placed x)" 'a=0,1 b=2,3'

    echo 'prte_default_dash_host = c' >other
    equal "$(placed --mca mca_base_param_files missing,other x)" 'c=0'

    echo 'prte_launch_agent = mine' >.prte/mca-params.conf
    run -2 oobrun x
    contains "$output" "prte_launch_agent ($PWD/.prte/mca-params.conf) is not supported"
}

@test "mca-params.conf may hold --mca, -x and each of Open MPI's comments" {
    mkdir .openmpi
    cat >.openmpi/mca-params.conf <<'LINES'
/* one */ /* two */ --mca rmaps_base_n_pernode 2 -x A=early # three
-x A='a;b /* c' -x B=file -x C=file
/*
rmaps_base_n_pernode = 3
# */ // rmaps_base_n_pernode = 4
-mca rmaps_base_mapping_policy node
LINES
    equal "$(placed -H a,b x)" 'a=0,2 b=1,3'
    equal "$(C=ours oobrun -n 1 -x B=option -x C printenv A B C)" $'a;b /* c\noption\nours'

    for line in '-x' '--mca btl' '-x A = b' '-x "A=b' $'-x A=b \\'; do
        printf '\n%s\n' "$line" >.openmpi/mca-params.conf
        run -2 oobrun x
        contains "$output" "mca-params.conf, line 2"
    done
}

# open_mpi_at PREFIX SYSCONFDIR: libraries with Open MPI's names, and ./linked, which needs them.
open_mpi_at() {
    mkdir -p "$1/lib" "$2"
    echo "const char *work = \"$PWD\", *sysconfdir = \"$2\";" |
        cc -shared -fPIC -xc - -o "$1/lib/libopen-pal.so.80"
    cp "$1/lib/libopen-pal.so.80" "$1/lib/libmpi.so.40"
    echo 'int main(void) { return 0; }' |
        cc -xc - -o linked -Wl,--no-as-needed,-rpath,"$1/lib" -L"$1/lib" -l:libmpi.so.40
}

@test "the system-wide files of the program's Open MPI count, in Open MPI's order" {
    mkdir .openmpi .prte
    open_mpi_at "$PWD/mpi" "$PWD/mpi/etc"

    for file in mpi/etc/prte-mca-params.conf .prte/mca-params.conf \
        mpi/etc/openmpi-mca-params.conf .openmpi/mca-params.conf; do
        echo "prte_default_dash_host = h${#file}" >"$file"
        equal "$(placed ./linked)" "h${#file}=0"
    done
    equal "$(placed --mca prte_default_dash_host mine ./linked)" mine=0

    echo 'prte_default_dash_host = forced' >mpi/etc/openmpi-mca-params-override.conf
    equal "$(placed --mca prte_default_dash_host mine ./linked)" forced=0
    equal "$(placed -H option ./linked)" option=0
}

@test "the system's default host file counts where nothing else names hosts" {
    open_mpi_at "$PWD/mpi" "$PWD/mpi/etc"
    touch mpi/etc/openmpi-mca-params.conf
    echo '# no hosts' >mpi/etc/openmpi-default-hostfile
    equal "$(placed -n 1 ./linked)" "$HOSTNAME=0"

    echo 'four slots=2' >>mpi/etc/openmpi-default-hostfile
    equal "$(placed ./linked)" four=0,1
    echo 'five slots=1' >mpi/etc/prte-default-hostfile
    equal "$(placed ./linked)" five=0

    equal "$(placed -n 1 true)" "$HOSTNAME=0"
    equal "$(OMPI_MCA_orte_default_hostfile=none placed ./linked)" "$HOSTNAME=0"
    equal "$(placed -H option ./linked)" option=0
    equal "$(LSB_MCPU_HOSTS='allocated 1' placed ./linked)" allocated=0
}

@test "a system-wide file is found outside the prefix, and binds only that Open MPI's programs" {
    open_mpi_at "$PWD/usr" "$PWD/etc/site"
    echo 'rmaps_base_n_pernode = 2' >etc/site/openmpi-mca-params.conf
    echo 'rmaps_base_n_pernode = 3' >openmpi-mca-params.conf

    equal "$(placed -H a ./linked)" a=0,1
    equal "$(placed -H a env A=1 ./linked)" a=0,1
    equal "$(placed -H a true : ./linked)" 'a=0,1,2,3'
    mkdir work && cp linked work/moved
    equal "$(placed -H a -wdir work moved)" a=0,1
    equal "$(placed -H a true)" a=0
    equal "$(OPAL_SYSCONFDIR=$PWD/etc/site placed -H a true)" a=0,1
    equal "$(placed -H a --mca mca_base_param_files none ./linked)" a=0

    echo 'orte_launch_agent = mine' >etc/site/openmpi-mca-params.conf
    run -2 oobrun ./linked
    contains "$output" "orte_launch_agent ($PWD/etc/site/openmpi-mca-params.conf) is not supported"
    equal "$(OMPI_MCA_orte_launch_agent='' placed -H a ./linked)" a=0
}

@test "in an instance, only the command line's settings for daemons must match" {
    local start=(oob start --rsh virtual-ssh -H a:2)

    open_mpi_at "$PWD/mpi" "$PWD/mpi/etc"
    printf '%s\n' 'oob_tcp_if_include = ib0' 'plm_rsh_agent = qrsh' 'plm = tm' \
        'orte_launch_agent = mine' 'rmaps_base_n_pernode = 1' 'orte_tag_output = 1' \
        >mpi/etc/openmpi-mca-params.conf

    run -0 "${start[@]}" env MPICH_PORT_RANGE=7000:7099 oobrun --pmi none echo x : ./linked
    equal "$output" '[1,0]<stdout>:x'
    OMPI_MCA_plm_rsh_args=-x "${start[@]}" oobrun --pmi none --rsh virtual-ssh ./linked

    for typed in 'oob_tcp_if_include ib0' 'plm_rsh_agent qrsh' 'plm_rsh_args -x'; do
        run -2 "${start[@]}" oobrun --mca "${typed% *}" "${typed#* }" ./linked
        has_reports "$output" instance-option
    done
}

@test "Python that imports mpi4py gets the system-wide files of the mpirun in PATH" {
    open_mpi_at "$PWD/mpi" "$PWD/mpi/etc"
    echo 'rmaps_base_n_pernode = 2' >mpi/etc/openmpi-mca-params.conf
    mkdir mpi/bin work
    cp linked mpi/bin/ompi_info
    install /bin/true mpi/bin/mpirun
    install /bin/true mpi/bin/python3
    printf '%s\r\n' '#!/usr/bin/env python3' 'def main():' '    import os, mpi4py.MPI' >work/uses
    printf '%s\n' '# import mpi4py' 'import mpi4py_like' 'print("mpi4py")' >plain.py
    chmod +x work/uses
    placed_on_a() { PATH=$PWD/mpi/bin:$PATH placed -H a "$@"; }

    equal "$(placed_on_a python3 -X dev -u work/uses)" a=0,1
    equal "$(placed_on_a -wdir work ./uses)" a=0,1
    equal "$(placed_on_a env A=1 python3 -c 'import os; from mpi4py import MPI')" a=0,1
    equal "$(placed_on_a python3 -m mpi4py.futures plain.py)" a=0,1

    equal "$(placed_on_a python3 plain.py work/uses)" a=0
    equal "$(placed_on_a python3 -m pip install mpi4py)" a=0
    equal "$(placed_on_a cat work/uses)" a=0
    equal "$(echo kept | { placed_on_a python3 /dev/stdin && cat; })" $'a=0\nkept'

    mv mpi/bin/mpirun mpi/bin/mpiexec.hydra
    ln -s mpiexec.hydra mpi/bin/mpirun
    equal "$(placed_on_a work/uses)" a=0
}

@test "the arguments that mpirun would give to ssh reach it" {
    printf '#!/bin/sh\necho "$*" >%s/asked\nexec virtual-ssh "$@"\n' "$PWD" >ssh
    chmod +x ssh
    PATH=$PWD:$PATH oobrun --pmi none -mca plm_rsh_args '-p 12345' -H far true
    [[ $(<asked) == *'-p 12345'*' far '* ]] || fail "$(<asked)"
}

@test "--prefix, --pmixmca and -genvexcl shape the environment" {
    LD_LIBRARY_PATH=/old HIDDEN=1 run -0 oobrun --pmi none --rsh virtual-ssh -H far --prefix /mpi \
        --pmixmca gds hash -genvexcl HIDDEN sh -c 'echo ${PATH%%:*} $LD_LIBRARY_PATH $PMIX_MCA_gds $HIDDEN'
    equal "$output" '/mpi/bin /mpi/lib:/old hash'
}

@test "the map and the hosts can be shown before the job runs" {
    local shown=$'HOST  SLOTS  MAX_SLOTS\na         1          -\nb         2          -\nprogram 0, rank 0: echo ran\nHOST  COUNT  RANKS\na         1  0'

    run -0 oobrun --launcher fork --pmi none -H a,b:2 -n 1 --display map,allocation echo ran
    equal "$output" "$shown"$'\nran'
    run -0 --separate-stderr oobrun --launcher fork --pmi none -H a,b:2 -n 1 -v echo ran
    equal "$output/$stderr" "ran/$shown"
}

@test "a dry run says when it takes the hosts to be like this one" {
    HWLOC_SYNTHETIC='package:2 core:2 pu:1' run -0 --separate-stderr placed -H a,b --npersocket 1 x
    equal "$output" 'a=0,1 b=2,3'
    has_reports "$stderr" topology-assumed
}

@test "a mistyped OOB_ option is named, and a user's own variable is not" {
    for pair in OOB_IFCAE=IFACE OOB_PEERTIMEOUT=PEER_TIMEOUT OOB_PORT=PORTS oob_link=LINK OOB_LNK=LINK \
        OOB_TIMEOUT=PEER_TIMEOUT; do
        run -0 --separate-stderr env "${pair%=*}=1" oobrun --dry-run x
        contains "$stderr" "The nearest is OOB_${pair#*=}."
    done
    contains "$(OOB_DEVICES=mlx5_0 oob-info --options 2>&1)" 'The nearest is OOB_DEVICE.'
    run -0 --separate-stderr env OOB_{MY_DATA,LIB,BIN,DIR,LOG,DEV,MAX,PIN,ID,N,}=1 oobrun --pmi none oobrun --dry-run x
    equal "$stderr" ''
}

@test "a shell command given as the program is called one" {
    run -127 oobrun --pmi none 'hostname | sort'
    has_reports "$output" program-is-shell-text
    run -127 oobrun --pmi none ./absent
    has_reports "$output" program-not-found
}

@test "a rank file does not bind the ranks that its ranks spawn" {
    local request=$'mcmd=spawn\nnprocs=1\nexecname=true\nendcmd'

    HWLOC_SYNTHETIC='core:4 pu:1' run -0 oobrun --launcher fork --pmi pmi1 --report-bindings \
        --rankfile <(echo rank 0=a slot=2) "$TOP/tests/cli/mpi/pmi-shell" "init; ask '$request'; finalize"
    equal "$(grep -c 'bound to cpus 2 ' <<<"$output") $(grep -c 'not bound' <<<"$output")" '1 1'
}
