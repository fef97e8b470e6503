# The programs that cas is compared with. Each is installed in a folder of its own in $PEERS_DIR.

. "$(dirname "${BASH_SOURCE[0]}")/js-sdk.sh"

# No package's own scripts are run, so no peer ever runs with the network in reach.
from_npm() { mkdir -p "$1" && PATH=$PEERS_DIR/node/bin:$PATH npm_install "$@"; }

# need_peer FOLDER INSTALLER PACKAGE...
need_peer() {
  local folder=$PEERS_DIR/$1 packages=("${@:3}")
  [[ $(cat "$folder/installed" 2>/dev/null) != "${packages[*]}" ]] || return 0
  say "Installing ${packages[*]}."
  rm -rf "$folder"
  "$2" "$folder" "${packages[@]}" || die "could not install ${packages[*]}."
  echo "${packages[*]}" >"$folder/installed"
}

need_peer_tools() {
  need_peer node conda_create 'nodejs>=22.19'
  # Without these, the peers try to download them.
  need_peer tools conda_create ripgrep fd-find
}

need_pi() {
  need_peer pi from_npm @earendil-works/pi-coding-agent@1.11.0
}

need_peers() {
  need_peer_tools
  need_peer aichat conda_create aichat=0.30.0
  need_peer codex from_npm @openai/codex@0.177.4
  need_pi
}
