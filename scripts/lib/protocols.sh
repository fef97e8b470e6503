# The reference MCP servers, the official ACP client and the official definitions of OTLP, which cas is
# tested against.
# shellcheck shell=bash disable=SC2154 # The calling script sets $cache.

. "$(dirname "${BASH_SOURCE[0]}")/js-sdk.sh"
. "$(dirname "${BASH_SOURCE[0]}")/python-sdk.sh"

protocol_packages=(
  @modelcontextprotocol/server-everything@2026.8.31
  @modelcontextprotocol/server@2.6.0
  @agentclientprotocol/sdk@2.14.0
  zod@4
)

# Exports CAS_TEST_PROTOCOLS, the folder that has their node_modules.
need_protocols() {
  need_python_mcp
  need_otlp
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

# Exports CAS_TEST_PYTHON_MCP: environments with older releases of the Python SDK, joined by colons.
need_python_mcp() {
  local version venv venvs=()
  for version in 1.2.0 1.6.0; do
    venv=$(python_cache mcp "$version")
    venvs+=("$venv")
    [[ ! -f $venv/.whole ]] || continue
    say "Installing release $version of the Python MCP SDK."
    { python3 -m venv --clear "$venv" &&
      PIP_NO_INDEX=0 "$venv/bin/pip" --quiet --disable-pip-version-check \
        install "mcp==$version" 'pydantic<2.12'; } >&2 || die "could not install mcp $version."
    touch "$venv/.whole"
  done
  CAS_TEST_PYTHON_MCP=$(IFS=: && echo "${venvs[*]}")
  export CAS_TEST_PYTHON_MCP
}

# Exports CAS_TEST_OTLP, a Python that has OpenTelemetry's own protocol classes.
need_otlp() {
  local package=opentelemetry-proto==1.46.2 venv
  venv=$(python_cache otlp "$package")
  export CAS_TEST_OTLP=$venv/bin/python
  [[ ! -f $venv/.whole ]] || return 0
  say "Installing $package."
  { python3 -m venv --clear "$venv" &&
    PIP_NO_INDEX=0 "$venv/bin/pip" --quiet --disable-pip-version-check install "$package"; } >&2 ||
    die "could not install $package."
  touch "$venv/.whole"
}
