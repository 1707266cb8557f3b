#!/bin/sh
# unpack-promtool.sh FOLDER
# Makes sure that there is a promtool. Debian's package is only unpacked, since installing it would start a server.
set -eu
folder=$(cd "$1" && pwd)
PATH="$PATH:$folder"
command -v promtool >/dev/null && exit 0

if command -v apt-get >/dev/null; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    download() { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus 2>/dev/null; }
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    { download || { $sudo apt-get update -qq && download; }; } && dpkg --extract ./*.deb . &&
        mv usr/bin/promtool "$folder" && exit 0
elif command -v brew >/dev/null; then
    brew install prometheus && exit 0
fi

echo "promtool is missing. Put the one from https://prometheus.io/download/ on PATH." >&2
exit 1
