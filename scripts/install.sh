#!/bin/sh
# install.sh PROGRAM BREW_ARGUMENTS URL [ALTERNATIVE...]
# Makes sure that there is the program or an alternative to it, from the system's own package where it has one.
set -eu
program=$1 brew_arguments=$2 url=$3
shift 3
PATH="$PATH:/usr/sbin"
has() {
    for name; do command -v "$name" >/dev/null && return 0; done
    return 1
}

has "$program" "$@" && exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if has apt-get && { [ -z "$sudo" ] || has sudo; }; then
    echo "Installing the system's $program package"
    { $sudo apt-get update -qq &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$program"; } || true
elif has brew; then
    # shellcheck disable=SC2086
    brew install $brew_arguments || true
fi

has "$program" "$@" && exit 0
echo "$program is missing. Install your system's package, or put a release from $url on PATH." >&2
exit 1
