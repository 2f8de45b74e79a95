# shellcheck shell=bash
# Sourced by every script: moves to the top of the checkout and loads the other libraries.
set -euo pipefail
shopt -s inherit_errexit
umask 022 # the unprivileged server user must be able to read what root installs
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

if ((EUID == 0)); then
  CACHE=${POOL_MANAGER_CACHE:-/var/cache/pool_manager}
else
  CACHE=${POOL_MANAGER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pool_manager}
fi
mkdir -p "$CACHE/bin"

# The distribution's interpreter is the one that sees the distribution's Python packages.
export PYTHON=/usr/bin/python3
export PYTHONPATH=$PWD/test:$PWD/scripts/lib
export PATH=/usr/lib/ccache:$CACHE/bin:$PATH
export CCACHE_DIR=$CACHE/ccache CCACHE_NOHASHDIR=1 # one cache serves every checkout

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "scripts/$(basename "$0")"; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

use_all_cores() { export MAKEFLAGS=${MAKEFLAGS:--j$(nproc)}; }

# cached NAME COMMAND...: runs COMMAND... "$CACHE/NAME" to fill that directory, once per machine.
cached() {
  local directory=$CACHE/$1
  shift
  [[ ! -e $directory/.complete ]] || return 0
  (
    flock 9
    [[ ! -e $directory/.complete ]] || exit 0
    say "Preparing $directory"
    rm -rf "$directory"
    "$@" "$directory"
    touch "$directory/.complete"
  ) 9>"$directory.lock"
}

source scripts/lib/apt.sh
source scripts/lib/postgres.sh
source scripts/lib/peers.sh
