# Where tools and downloads are kept between runs.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/cas-dev
mkdir -p "$cache"

# download URL FILE: FILE appears only once it is whole.
download() {
  [[ ! -f $2 ]] || return 0
  mkdir -p "$(dirname "$2")" &&
    curl --fail --location --retry 3 --connect-timeout 20 --progress-bar --output "$2.part" "$1" &&
    mv "$2.part" "$2"
}
