# What a user gets: the project is built and installed by a user without privileges, once from a
# clone and once from a tarball, and tried with the sources gone.

load ../support/common

# Optimising would only take time. The ABI check needs -g.
readonly FLAGS='CFLAGS=-O0 -g'

as_user() {
    setpriv --reuid 65534 --regid 65534 --clear-groups env -i HOME="$WORK" OOB_IFACE=lo \
        PATH="$prefix/bin:/usr/bin:/bin" PKG_CONFIG_PATH="$prefix/lib/pkgconfig" \
        LD_LIBRARY_PATH="$prefix/lib" MAKEFLAGS="-s -j$(nproc)" "$@"
}

# A clone of the working tree, so that what is not yet committed is tested too.
clone() {
    local git=(git --git-dir "$WORK/origin.git" -c user.name=test -c user.email=test@localhost)

    "${git[@]}" init -q --bare
    "${git[@]}" --work-tree "$TOP" add -A
    "${git[@]}" --work-tree "$TOP" commit -qm snapshot
    git clone -q "$WORK/origin.git" "$1"
    git -C "$1" ls-files >"$WORK/tracked"
}

setup_file() {
    # Other users cannot enter bats's own folders.
    WORK=$(mktemp -d -p /tmp)
    export WORK
    clone "$WORK/clone"
    chown -R 65534:65534 "$WORK"
}

teardown_file() {
    rm -rf "$WORK"
}

setup() {
    prefix=$WORK/from-clone
    cd "$WORK" || return
}

runs_an_mpi_job() {
    as_user mpicc.mpich -o allreduce "$prefix/share/doc/oob/examples/allreduce.c"
    equal "$(as_user UCX_TLS=self,sm,tcp UCX_NET_DEVICES=lo oobrun --launcher fork -H a:2,b:2 ./allreduce)" \
        "world 4 hosts 2 sum 6"
}

# build COMPILER SOURCE PKG-CONFIG-ARGUMENT...: makes a program named after the source.
build() {
    local flags

    read -ra flags <<<"$(as_user pkg-config --cflags --libs "${@:3}")"
    as_user "$1" -Wall -Wextra -Werror -o "$(basename "${2%.*}")" "$2" "${flags[@]}" "${more_flags[@]}"
}

builds_c_and_cxx() {
    local version

    version=$(as_user pkg-config --modversion oob)
    printf '#include <oob.h>\n#include <stdio.h>\nint main(void) { puts(oob_version()); }\n' |
        tee version.c >version.cc
    build gcc version.c oob
    equal "$(as_user ./version)" "$version"
    build g++ version.cc oob
    equal "$(as_user ./version)" "$version"
}

works_from() {
    local prefix=$1

    runs_an_mpi_job
    builds_c_and_cxx
    as_user oob-info --self-test
    cmp "$TOP/docs/launching.md" "$prefix/share/doc/oob/launching.md"
}

exported_calls() {
    nm -D --defined-only "$prefix/lib/liboob.so" | sed -n 's/.* T \([^@]*\).*/\1/p' | sort
}

page() {
    mandoc -T ascii -O width=300 "$prefix/share/man/man$2/$1.$2" | sed 's/.\x08//g'
}

# completions WORD...: what bash offers for the last word.
completions() {
    # shellcheck disable=SC2016 # for the inner shell
    as_user bash -c 'source "$0/share/bash-completion/completions/$1"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
        _oob_complete "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}"' "$prefix" "$@"
}

@test "a clone configures with a summary, builds and installs" {
    cd clone
    as_user ./autogen.sh
    run -0 as_user ./configure --prefix="$prefix" "$FLAGS"
    [[ $output =~ PMIx,\ for\ Open\ MPI\ +yes ]]
    as_user make install
}

@test "the ABI is that of the baseline" {
    as_user make -C clone abi-check
    not grep "path='/" clone/packaging/liboob.abi

    gcc -fsyntax-only -I "$prefix/include" "$BATS_TEST_DIRNAME/constants.c"
    equal "$(grep -oP '^FROZEN\(\K\w+' "$BATS_TEST_DIRNAME/constants.c" | sort)" \
        "$(grep -oP '^(#define |    )\KOOB_\w+(?= )' "$prefix/include/oob.h" | sort)"
}

@test "that check sees a changed parameter" {
    sed "/<function-decl name='oob_send'/{n;d}" clone/packaging/liboob.abi >changed.abi
    run ! abidiff changed.abi clone/liboob.abi
    contains "$output" oob_send
}

@test "make distcheck passes, and the tarball has every file" {
    # All the tests are built, but the other tiers run them.
    as_user make -C clone distcheck DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0 TESTS=test-help
    mv clone/oob-*.tar.gz oob.tar.gz
    equal "$(tar -tf oob.tar.gz | cut -d / -f 2- | grep -vxFf - tracked)" .gitignore
}

@test "configure names every missing package at once" {
    as_user tar -xf oob.tar.gz --transform 's,^[^/]*,tarball,'
    cd tarball
    run -1 as_user PKG_CONFIG_LIBDIR=/nonexistent ./configure \
        ac_cv_header_uthash_h=no oob_cv_static_libev=no
    contains "$output" "apt-get install libibverbs-dev librdmacm-dev libsodium-dev libhwloc-dev \
libjansson-dev uthash-dev libev-dev libpmix-dev"
}

@test "the tarball builds without CUnit, and without libpmix if told to" {
    mkdir modules
    cp /usr/lib/*/pkgconfig/*.pc modules
    rm modules/{pmix,cunit}.pc

    cd tarball
    run -0 as_user PKG_CONFIG_LIBDIR="$WORK/modules" ./configure --enable-werror --without-pmix \
        --prefix="$WORK/some/other-1.0" "$FLAGS"
    contains "$output" "no (--without-pmix)"
    as_user make install
    run -2 as_user make check
    contains "$output" "install libcunit1-dev"
}

@test "with the sources gone, each installation runs an MPI job and builds C and C++" {
    rm -r clone tarball
    works_from "$WORK/from-clone"
    works_from "$WORK/some/other-1.0"

    mpicc.openmpi -o open-mpi "$prefix/share/doc/oob/examples/allreduce.c"
    run -125 isolated "$WORK/some/other-1.0/bin/oobrun" -n 2 ./open-mpi
    contains "$output" "configured --without-pmix"
    not contains "$output" "world 1"
}

@test "both libraries define the calls of oob.h and nothing else" {
    local declared

    declared=$(grep -oP '^\w.*\b\Koob_\w+(?=\()' "$prefix/include/oob.h" | sort)
    equal "$(exported_calls)" "$declared"
    equal "$(nm -g --defined-only "$prefix/lib/liboob.a" | awk 'NF == 3 { print $3 }' | sort)" \
        "$declared"
}

@test "the examples work, with the shared library and the static one" {
    local examples=$prefix/share/doc/oob/examples more_flags server

    more_flags=(-lev)
    build gcc "$examples/echo-libev.c" oob
    more_flags=()
    build gcc "$examples/gather-file.c" oob
    more_flags=(-static)
    build gcc "$examples/echo-poll.c" --static oob
    not grep liboob <<<"$(readelf -d echo-poll)"

    head -c 32 /dev/urandom >key
    head -c 20M /dev/urandom >data
    LD_LIBRARY_PATH=$prefix/lib OOB_SEND_BUDGET=128K timeout 200 ./echo-libev key >address 3>&- &
    server=$!
    wait_until test -s address

    as_user OOB_SEND_BUDGET=256K ./echo-poll key "$(<address)" <data >echoed
    cmp data echoed
    as_user ./gather-file key "$(<address)" data >echoed
    cmp <(echo file data && cat data) echoed
    kill -INT $server
    wait $server
}

@test "every command has --help, --version and a man page with all its options" {
    local command option text

    equal "$(cd "$prefix/bin" && echo *)" "oob-info oob-ping oobd oobrun"
    for command in oob-info oob-ping oobd oobrun; do
        contains "$(as_user $command --version)" "$command $(as_user pkg-config --modversion oob)"
        contains "$(as_user $command --help)" "Usage: $command"
        text=$(page $command 1)
        for option in $(as_user $command --help | grep -oP '(^ +|, )\K--?\w[\w-]*'); do
            grep -qE -- "(^| )$option([ ,]|$)" <<<"$text" || fail "$command(1) lacks $option"
        done
    done
}

@test "every call has a man page whose synopsis agrees with oob.h" {
    local call

    echo '#include <oob.h>' >synopses.c
    for call in $(exported_calls); do
        page "$call" 3 | sed -n '/^SYNOPSIS/,/^DESCRIPTION/{/^ /p}' >synopsis
        contains "$(<synopsis)" "$call("
        cat synopsis >>synopses.c
    done
    gcc -fsyntax-only -I "$prefix/include" synopses.c
    mandoc -T lint -W warning "$prefix"/share/man/man?/*
}

@test "bash completes options and their values" {
    equal "$(completions oob-ping --sw)" --sweep
    equal "$(completions oob-ping --link u)" "ud udp"
    equal "$(completions oob-ping -o send_b)" send_budget=
    equal "$(completions oob-info --explain ping-wrong)" ping-wrong-key
    equal "$(completions oobrun -n 2 --dry)" --dry-run
    equal "$(completions oobrun --launcher sl)" slurm
    equal "$(completions oobrun -env A b oob-pi)" oob-ping
    equal "$(completions oobrun -n 2 ./program --dry)" ""
    equal "$(completions oobrun ./program : --dry)" --dry-run
    equal "$(completions oob ea)" each
    equal "$(completions oob each -n 2 --retr)" --retries
    equal "$(completions oob each --halt ./program --retr)" ""
}
