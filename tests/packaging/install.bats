# What a user gets. Someone without privileges makes the tarball from a clone, and the Debian
# packages from the tarball. Those are installed, and tried with the sources gone. To save time,
# everything here shares that one compilation, so the tests run in order.

load ../support/common

readonly COMMANDS=(oob oob-info oob-ping oobd oobrun)

# on_system COMMAND...: runs where /etc, /usr and /var are overlays, and the checkout is hidden.
on_system() {
    nsenter --target "$SYSTEM" --mount env -i -C "$PWD" PATH=/usr/bin:/usr/sbin "$@"
}

as_user() {
    on_system setpriv --reuid 65534 --regid 65534 --clear-groups \
        env HOME="$WORK" OOB_IFACE=lo PATH="$prefix/bin:/usr/bin" MAKEFLAGS="-s -j$(nproc)" \
        UCX_TLS=self,sm,tcp UCX_NET_DEVICES=lo "${variables[@]}" "$@"
}

make_system() {
    local folder

    mkdir "$WORK/layers"
    mount -t tmpfs tmpfs "$WORK/layers"
    for folder in /etc /usr /var; do
        mkdir -p "$WORK/layers$folder"/{upper,work}
        mount -t overlay overlay "$folder" -o \
            "lowerdir=$folder,upperdir=$WORK/layers$folder/upper,workdir=$WORK/layers$folder/work"
    done
    mount -t tmpfs tmpfs "$TOP"
    touch "$WORK/ready"
    exec sleep infinity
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
    VERSION=$(sed -n 's/^AC_INIT(\[oob\], \[\(.*\)\])/\1/p' "$TOP/configure.ac")
    export WORK VERSION SYSTEM
    clone "$WORK/clone"
    cp "$BATS_TEST_DIRNAME"/{CMakeLists.txt,constants.c} "$WORK"
    chown -R 65534:65534 "$WORK"

    unshare --mount bash -ec "$(declare -f make_system); make_system" 3>&- &
    SYSTEM=$!
    wait_until test -e "$WORK/ready"
}

teardown_file() {
    kill "$SYSTEM"
    rm -rf "$WORK"
}

setup() {
    prefix=/usr
    variables=()
    installed=/proc/$SYSTEM/root/usr
    examples=/usr/share/doc/oob/examples
    unpacked=$WORK/clone/deb/oob-$VERSION
    cd "$WORK" || return
}

# runs_an_mpi_job mpich|openmpi
runs_an_mpi_job() {
    as_user "mpicc.$1" -o allreduce "$prefix/share/doc/oob/examples/allreduce.c"
    equal "$(as_user oobrun --launcher fork -H a:2,b:2 ./allreduce)" "world 4 hosts 2 sum 6"
}

# build COMPILER SOURCE PKG-CONFIG-ARGUMENT...: makes a program named after the source.
build() {
    local flags

    read -ra flags <<<"$(as_user pkg-config --cflags --libs "${@:3}")"
    as_user "$1" -Wall -Wextra -Werror -o "$(basename "${2%.*}")" "$2" "${flags[@]}" "${more_flags[@]}"
}

builds_c_and_cxx() {
    equal "$(as_user pkg-config --modversion oob)" "$VERSION"
    printf '#include <oob.h>\n#include <stdio.h>\nint main(void) { puts(oob_version()); }\n' |
        tee version.c >version.cc
    build gcc version.c oob
    equal "$(as_user ./version)" "$VERSION"
    build g++ version.cc oob
    equal "$(as_user ./version)" "$VERSION"
}

# embeds_with_cmake FOLDER [CMAKE-OPTION]...
embeds_with_cmake() {
    as_user cmake -S . -B "$1" -DEXAMPLES="$prefix/share/doc/oob/examples" "${@:2}"
    as_user cmake --build "$1"
    contains "$(as_user oobrun --launcher fork -H a,b "$1/coordinator" 1)" "1 tasks done by 1 workers"
}

exported_calls() {
    nm -D --defined-only "$installed"/lib/*/liboob.so | sed -n 's/.* T \([^@]*\).*/\1/p' | sort
}

page() {
    mandoc -T ascii -O width=300 "$installed/share/man/man$2/$1.$2.gz" | sed 's/.\x08//g'
}

# completions WORD...: what bash offers for the last word.
completions() {
    # shellcheck disable=SC2016 # for the inner shell
    as_user bash -c 'source "$0/share/bash-completion/completions/$1"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
        _oob_complete "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}"' "$prefix" "$@"
}

@test "a clone configures with a summary" {
    cd clone
    as_user ./autogen.sh
    run -0 as_user ./configure
    [[ $output =~ PMIx,\ for\ Open\ MPI\ +yes ]]
}

@test "make deb builds three packages" {
    cd clone

    # Optimising would only take time.
    as_user DEB_BUILD_OPTIONS="noopt noautodbgsym terse" make deb
    cp deb/*.deb oob-*.tar.gz ..
    equal "$(printf '%s\n' deb/*.deb | cut -d _ -f 1,2 | LC_ALL=C sort | xargs)" \
        "deb/liboob-dev_$VERSION deb/liboob0_$VERSION deb/oob_$VERSION"
}

@test "the tarball has every file" {
    equal "$(tar -tf oob-*.tar.gz | cut -d / -f 2- | grep -vxFf - tracked)" .gitignore
}

@test "lintian finds no error" {
    as_user lintian --fail-on error ./*.deb
}

@test "the ABI serves every release" {
    as_user make -C "$unpacked/build" abi-check
    not grep -r "path='/" "$unpacked/packaging/abi"

    gcc -fsyntax-only -I "$unpacked/oob" constants.c
    equal "$(grep -oP '^FROZEN\(\K\w+' constants.c | sort)" \
        "$(grep -oP '^(#define |    )\KOOB_\w+(?= )' "$unpacked/oob/oob.h" | sort)"
}

@test "that check sees a changed parameter, a lost call, and a new call with an old version" {
    local check=("$unpacked/packaging/check-abi" changed.abi "$unpacked/packaging/abi/0.1.0.abi")
    local current=$unpacked/build/liboob.abi

    sed "/<function-decl name='oob_send'/{n;d}" "$current" >changed.abi
    run ! "${check[@]}"
    contains "$output" "'function int oob_send("

    sed "/<elf-symbol name='oob_watch'/d; /<function-decl name='oob_watch'/,/<.function-decl>/d" \
        "$current" >changed.abi
    run ! "${check[@]}"
    contains "$output" "1 Removed function"

    sed "/name='oob_rank'/s/OOB_0.2/OOB_0.1/" "$current" >changed.abi
    run ! "${check[@]}"
    contains "$output" "OOB_0.1 oob_rank"
}

@test "configure names every missing package at once" {
    as_user mkdir lacking
    cd lacking
    run -1 as_user PKG_CONFIG_LIBDIR=/nonexistent "$unpacked/configure" \
        ac_cv_header_uthash_h=no oob_cv_static_libev=no
    contains "$output" "apt-get install libibverbs-dev librdmacm-dev libsodium-dev libhwloc-dev \
libdw-dev libjansson-dev uthash-dev libev-dev libpmix-dev"
}

@test "the tarball installs anywhere without CUnit, and without libpmix if told to" {
    mkdir modules
    cp /usr/lib/*/pkgconfig/*.pc modules
    rm modules/{pmix,cunit}.pc

    # The packages' objects are kept, but for those that have to do with PMIx or the prefix.
    cd "$unpacked/build"
    run -0 as_user PKG_CONFIG_LIBDIR="$WORK/modules" ../configure --enable-werror --without-pmix \
        --disable-dependency-tracking --prefix="$WORK/some/other-1.0" CFLAGS=-O0
    contains "$output" "no (--without-pmix)"
    rm liboob.la runtime/wireup/pmix/*.o
    as_user make install
    run -2 as_user make check
    contains "$output" "install libcunit1-dev"
}

@test "make uninstall and make distclean leave nothing" {
    cd "$unpacked/build"
    as_user make install DESTDIR="$WORK/staged"
    as_user make uninstall DESTDIR="$WORK/staged"
    equal "$(find "$WORK/staged" ! -type d)" ""
    as_user make distclean
    equal "$(find . ! -type d)" ""
}

@test "with the sources gone, that installation runs MPICH, refuses Open MPI, and can be embedded" {
    rm -r clone
    prefix=$WORK/some/other-1.0
    runs_an_mpi_job mpich
    embeds_with_cmake elsewhere

    as_user mpicc.openmpi -o open-mpi "$prefix/share/doc/oob/examples/allreduce.c"
    run -125 as_user oobrun -n 2 ./open-mpi
    contains "$output" "configured --without-pmix"
    not contains "$output" "world 1"

    variables=(PKG_CONFIG_PATH="$prefix/lib/pkgconfig" LD_LIBRARY_PATH="$prefix/lib")
    builds_c_and_cxx
}

@test "the packages install, and run both MPIs" {
    on_system dpkg --no-triggers --install ./*.deb
    on_system ldconfig
    runs_an_mpi_job mpich
    runs_an_mpi_job openmpi
    as_user oob-info --self-test
    equal "$(as_user oob start --launcher fork -H a,b oob each echo <<<task)" task
}

@test "each package depends on the libraries that it loads or links" {
    local package name owner

    for package in liboob0 oob; do
        dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --exclude share |
            grep -aoP '\blib[\w+-]+\.so\.\d+(?=\x00)' | sort -u | grep -v liboob >"$package.loads"
        while read -r name; do
            owner=$(dpkg-query --search "*/lib/$(gcc -print-multiarch)/$name" | cut -d : -f 1)
            dpkg-deb --field "$package"_*.deb Depends | grep -qwF "$owner" ||
                fail "$package does not depend on $owner, which has $name"
        done <"$package.loads"
    done
    grep -x libpmix.so.2 oob.loads
}

@test "pkg-config and CMake find the packaged library" {
    builds_c_and_cxx
    embeds_with_cmake shared
    contains "$(readelf -d shared/coordinator)" liboob.so.0
    embeds_with_cmake shared -Doob_LIBRARY="/usr/lib/$(gcc -print-multiarch)/liboob.a"
    not contains "$(readelf -d shared/coordinator)" liboob
}

@test "the whole manual and every example is installed" {
    local file

    diff -r -x man -x local.mk -x examples -x 'changelog*' -x CHANGELOG.md -x copyright \
        "$TOP/docs" "$installed/share/doc/oob"
    diff -r -x local.mk -x quickstart -x __pycache__ "$TOP/examples" "$installed/share/doc/oob/examples"
    for file in "$TOP"/docs/man/*.[0-9]*; do
        file=$(basename "$file" .in)
        test -s "$installed/share/man/man${file##*.}/$file.gz" || fail "$file is not installed"
    done
}

@test "both libraries define the calls of oob.h and nothing else" {
    local declared

    declared=$(grep -oP '^\w.*\b\Koob_\w+(?=\()' "$installed/include/oob.h" | sort)
    equal "$(exported_calls)" "$declared"
    equal "$(nm -g --defined-only "$installed"/lib/*/liboob.a | awk 'NF == 3 { print $3 }' | sort)" \
        "$declared"
}

@test "the shared library cannot be unloaded under its own threads" {
    contains "$(readelf -d "$installed"/lib/*/liboob.so)" NODELETE
}

@test "the examples work, with the shared library and the static one" {
    local more_flags server

    more_flags=(-lev)
    build gcc "$examples/echo-libev.c" oob
    more_flags=()
    build gcc "$examples/gather-file.c" oob
    more_flags=(-static)
    build gcc "$examples/echo-poll.c" --static oob
    not grep liboob <<<"$(readelf -d echo-poll)"

    head -c 32 /dev/urandom >key
    head -c 20M /dev/urandom >data
    nsenter --target "$SYSTEM" --mount env -C "$PWD" OOB_SEND_BUDGET=128K \
        timeout 200 ./echo-libev key >address 3>&- &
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

    equal "$(on_system dpkg --listfiles oob | sed -n 's,^/usr/bin/,,p' | LC_ALL=C sort | xargs)" \
        "${COMMANDS[*]}"
    for command in "${COMMANDS[@]}"; do
        contains "$(as_user "$command" --version)" "$command $VERSION"
        contains "$(as_user "$command" --help)" "Usage: $command"
        text=$(page "$command" 1)
        for option in $(as_user "$command" --help | grep -oP '(^ +|, )\K--?\w[\w-]*'); do
            grep -qE -- "(^| )$option([ ,]|$)" <<<"$text" || fail "$command(1) lacks $option"
        done
    done
}

@test "every call has a man page whose synopsis agrees with oob.h" {
    local call file

    echo '#include <oob.h>' >synopses.c
    for call in $(exported_calls); do
        page "$call" 3 | sed -n '/^SYNOPSIS/,/^DESCRIPTION/{/^ /p}' >synopsis
        contains "$(<synopsis)" "$call("
        cat synopsis >>synopses.c
    done
    on_system gcc -fsyntax-only synopses.c
    for file in "$installed"/share/man/man?/oob*; do
        zcat "$file" | mandoc -T lint -W warning || fail "in $file"
    done
}

@test "bash completes options and their values" {
    variables=(PATH=/usr/bin)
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
