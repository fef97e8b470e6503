# Installing programs with whichever package manager is here.

. "$(dirname "${BASH_SOURCE[0]}")/console.sh"
. "$(dirname "${BASH_SOURCE[0]}")/cache.sh"

have() { command -v "$1" >/dev/null; }

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else have sudo && sudo "$@"; fi
}

apt_install() {
  have apt-get || return 1
  # One broken source fails the update, yet the others may still have the package.
  as_root apt-get -qq update >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "$@" >&2
}

# conda_create PREFIX SPEC...
conda_create() {
  local conda
  conda=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "${1##*/} is missing. Install it yourself, or install micromamba and run this again:
  \"\$SHELL\" <(curl -L https://micro.mamba.pm/install.sh)"
  rm -rf "$1"
  "$conda" create --quiet --yes --prefix "$1" --override-channels -c conda-forge "${@:2}" >&2
}

# conda_install COMMAND SPEC: one environment a command, so that each can be added on its own.
conda_install() {
  # An environment cannot be renamed into place, so a mark tells a whole one from a half.
  conda_create "$cache/conda/$1" "$2" && touch "$cache/conda/$1/.whole"
}

# installed COMMAND: whether it is on PATH, after adding its conda environment if it has one.
installed() {
  have "$1" && return
  [[ -f $cache/conda/$1/.whole ]] || return 1
  # Last, so that the environment's own python3 or cc never shadows the system's.
  PATH=$PATH:$cache/conda/$1/bin
  have "$1"
}

# need COMMAND APT BREW CONDA: the package names, with - where a manager has nothing suitable.
need() {
  installed "$1" && return
  say "Installing $1."
  [[ $2 != - ]] && apt_install "$2" && have "$1" && return
  [[ $3 != - ]] && have brew && brew install "$3" >&2 && have "$1" && return
  conda_install "$1" "$4" && installed "$1" && return
  die "could not install $1. Put it on PATH and run this again."
}
