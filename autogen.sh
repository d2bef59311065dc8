#!/bin/sh
# Generates the configure script in a checkout. A release tarball already has one.
set -eu
cd "$(dirname "$0")"

for tool in autoreconf automake libtoolize pkg-config; do
    if ! command -v $tool >/dev/null; then
        echo "autogen.sh: $tool is missing. On Debian or Ubuntu:" >&2
        echo "  apt-get install autoconf automake libtool pkgconf" >&2
        exit 1
    fi
done

mkdir -p m4
exec autoreconf --install
