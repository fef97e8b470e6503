# The Python that runs the mock of Feishu and DingTalk, and their official SDKs against it.

. "$(dirname "${BASH_SOURCE[0]}")/python-sdk.sh"

# Exports CAS_TEST_CHAT_PYTHON, an interpreter that has what tests/chat imports.
need_chat_services() {
  local requirements=${root:?}/tests/chat/requirements.txt venv
  venv=$(python_cache chat "$(cat "$requirements")")
  export CAS_TEST_CHAT_PYTHON=$venv/bin/python
  [[ ! -f $venv/.whole ]] || return 0
  say "Installing the SDKs of Feishu and DingTalk."
  { python3 -m venv --clear "$venv" &&
    PIP_NO_INDEX=0 "$venv/bin/pip" --quiet --disable-pip-version-check \
      install --requirement "$requirements"; } >&2 ||
    die "could not install what $requirements lists."
  touch "$venv/.whole"
}
