# The target that a release is built for, and where its binary is.
# shellcheck shell=bash disable=SC2154 # The calling script sets $root.

. "$(dirname "${BASH_SOURCE[0]}")/rust.sh"

# This machine's, but on Linux with musl, so that the binary runs on any distribution.
default_target() {
  if [[ $OSTYPE == linux* ]]; then
    echo "$(uname -m)-unknown-linux-musl"
  else
    rustc --print host-tuple
  fi
}

# release_binary TARGET
release_binary() {
  local suffix=
  [[ $1 != *-windows-* ]] || suffix=.exe
  echo "${CARGO_TARGET_DIR:-$root/target}/$1/dist/cas$suffix"
}
