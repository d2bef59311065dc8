# The recipe for containers, run from the manual's own text by a user without privileges.
# tests/run: no sanitizers

load ../support/common
load ../support/recipes

setup() {
    # Other users cannot enter bats's own folders.
    work=$(mktemp -d -p /tmp)
    cd "$work" || return
    mkdir -p commands image/{usr,etc,proc,sys,dev,tmp,mnt,opt}
    cp -P /bin /lib* image
    cp "$OOB_BUILD"/{oobrun,oobd} commands

    block containers bash >in-image
    cp "$TOP/tests/cli/mpi/ring.c" solver.c
    printf '%s slots=2\n' a b >hosts
    chown -hR 65534:65534 .
}

teardown() {
    rm -rf "$work"
}

# The image has this machine's /usr and /etc. Only inside it does PATH lead to the chosen mpicc.
follow_recipe() {
    mount --bind -o ro /usr image/usr &&
        mount --bind -o ro /etc image/etc &&
        timeout "$PATIENCE_SECONDS" setpriv --reuid 65534 --regid 65534 --clear-groups \
            env -i PATH="/opt:$PWD/commands:/usr/bin" HOME=/tmp OOB_IFACE=lo HYDRA_LAUNCHER=fork \
            bash -ec "$1" </dev/null
}

# runs_with MPI LIBRARY [SOURCE]: the image's compiler adds the source to every program.
runs_with() {
    printf '#!/bin/sh\nexec mpicc.%s "$@" %s\n' "$1" "${3-}" >image/opt/mpicc
    chmod 755 image/opt/mpicc
    export -f follow_recipe
    export PATIENCE_SECONDS

    run -0 isolated follow_recipe "$(block containers sh)"
    equal "$(sort <<<"$output")" "$(printf '%s from %s\n' 0 3 1 0 2 1 3 2)"
    contains "$(readelf -d solver)" "$2"
}

@test "the containers recipe runs MPICH" {
    cp "$SUPPORT/mpich-finalize.c" .
    runs_with mpich libmpich.so mpich-finalize.c
}

@test "the containers recipe runs Open MPI" {
    runs_with openmpi libmpi.so
}
