#!/bin/sh
# Makes sure that there is a nats-server, from the system's own package where it has one.
set -eu
PATH="$PATH:/usr/sbin"
has() { command -v "$1" >/dev/null; }

has nats-server && exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if has apt-get && { [ -z "$sudo" ] || has sudo; }; then
    echo "Installing the system's nats-server package"
    { $sudo apt-get update -qq && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq nats-server; } || true
elif has brew; then
    brew install nats-server || true
fi

has nats-server && exit 0
echo "nats-server is missing. Install your system's package, or put a release from" \
    "https://github.com/nats-io/nats-server/releases on PATH." >&2
exit 1
