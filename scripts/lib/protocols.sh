# The reference MCP servers and the official ACP client, which the agent is tested against.
# shellcheck shell=bash disable=SC2154 # The calling script sets $cache.

. "$(dirname "${BASH_SOURCE[0]}")/js-sdk.sh"

protocol_packages=(
  @modelcontextprotocol/server-everything@2026.8.31
  @modelcontextprotocol/server@2.6.0
  @agentclientprotocol/sdk@2.14.0
  zod@4
)

# Exports CAS_TEST_PROTOCOLS, the folder that has their node_modules.
need_protocols() {
  export CAS_TEST_PROTOCOLS=$cache/protocols
  [[ $(cat "$CAS_TEST_PROTOCOLS/installed" 2>/dev/null) != "${protocol_packages[*]}" ]] || return 0
  say "Downloading the MCP servers and the ACP client."
  need_npm
  rm -rf "$CAS_TEST_PROTOCOLS"
  mkdir -p "$CAS_TEST_PROTOCOLS"
  npm_install "$CAS_TEST_PROTOCOLS" --offline=false "${protocol_packages[@]}" ||
    die "could not download ${protocol_packages[*]}."
  echo "${protocol_packages[*]}" >"$CAS_TEST_PROTOCOLS/installed"
}
