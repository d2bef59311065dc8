#!/bin/sh
# Generates the configure script in a checkout. A release tarball already has one.
set -eu
cd "$(dirname "$0")"
mkdir -p m4
exec autoreconf --install
