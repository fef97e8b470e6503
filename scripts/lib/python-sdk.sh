# Building Python plugins with no network, and checking the repository's Python.

. "$(dirname "${BASH_SOURCE[0]}")/console.sh"
. "$(dirname "${BASH_SOURCE[0]}")/cache.sh"

python_requirements=${root:?}/sdk/templates/python/requirements.txt
python_linters=(mypy==2.5.0 ruff==0.17.8)

# python_cache NAME [TEXT...]: a directory that changes with Python, the requirements and TEXT.
python_cache() {
  local key
  key=$({ python3 -VV && cat "$python_requirements" && echo "${@:2}"; } | cksum)
  echo "$cache/python/$1-${key%% *}"
}

# Afterwards pip, here and in every child, finds the template's requirements and nothing else.
need_python_sdk() {
  local wheels
  wheels=$(python_cache wheels)
  if [[ ! -f $wheels/.whole ]]; then
    say "Downloading componentize-py."
    # The system's Python may have venv and no pip.
    { python3 -m venv --clear "$wheels/.venv" &&
      PIP_NO_INDEX=0 "$wheels/.venv/bin/pip" --quiet --disable-pip-version-check \
        download --dest "$wheels" --requirement "$python_requirements"; } >&2 ||
      die "could not download what $python_requirements lists."
    rm -rf "$wheels/.venv"
    touch "$wheels/.whole"
  fi
  # pip splits this variable at spaces, which a URL does not have.
  PIP_FIND_LINKS=$(python3 -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' \
    "$wheels")
  export PIP_NO_INDEX=1 PIP_FIND_LINKS
}

# need_python_linters VENV
need_python_linters() {
  [[ ! -f $1/.whole ]] || return 0
  say "Installing ${python_linters[*]}."
  { python3 -m venv --clear "$1" &&
    PIP_NO_INDEX=0 "$1/bin/pip" --quiet --disable-pip-version-check \
      install "${python_linters[@]}" --requirement "$python_requirements"; } >&2 ||
    die "could not install ${python_linters[*]}."
  touch "$1/.whole"
}

# lint_python PATH_TO_CAS. The WIT of WASI is not in the repository, so a new project supplies it.
lint_python() (
  local cas=$1 tools scratch app
  [[ $cas == /* ]] || cas=$PWD/$cas
  tools=$(python_cache linters "${python_linters[@]}")
  need_python_linters "$tools"
  scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT
  export CAS_HOME=$scratch/home RUFF_NO_CACHE=true PYTHONDONTWRITEBYTECODE=1

  cd "$root" && "$tools/bin/ruff" check . && "$tools/bin/ruff" format --check . || exit
  "$tools/bin/mypy" --strict --python-version 3.10 --cache-dir "$scratch/mypy" \
    benches/peers scripts/packaging tests/portable || exit
  MYPYPATH=benches/peers "$tools/bin/mypy" --strict --python-version 3.12 \
    --cache-dir "$scratch/mypy" benches/eval || exit

  cd "$scratch" && "$cas" plugin new lint --lang python >/dev/null && cd lint || exit
  cat >vendor/wit/world.wit <<'WIT'
package local:plugin;

world plugin {
    import cas:channel/inbox@0.1.0;
    import cas:conversation/conversation@0.1.0;
    import cas:exec/exec@0.1.0;
    import cas:files/files@0.1.0;
    import cas:model/model@0.1.0;
    import cas:plugin/contents@0.1.0;
    import cas:plugin/settings@0.1.0;
    import cas:process/process@0.1.0;
    import cas:project/fixed-commands@0.2.0;
    import cas:project/jobs@0.2.0;
    import cas:project/project@0.2.0;
    import cas:project/shell@0.2.0;
    import cas:provider/events@0.1.0;
    import cas:screen/form@0.1.0;
    import cas:screen/notifications@0.1.0;
    import cas:screen/screen@0.1.0;
    import cas:state/state@0.1.0;
    import cas:subagent/handoff@0.1.0;
    import cas:subagent/subagent@0.1.0;
    import cas:time/timers@0.1.0;
    import cas:time/zone@0.1.0;
    import cas:ui/ui@0.1.0;
    import cas:websocket/websocket@0.1.0;
    import cas:workspaces/history@0.1.0;
    import cas:workspaces/workspaces@0.1.0;
    import wasi:http/outgoing-handler@0.2.12;
    export cas:advisor/advisor@0.1.0;
    export cas:channel/channel@0.1.0;
    export cas:command/command@0.2.0;
    export cas:completer/completer@0.1.0;
    export cas:hook/hook@0.1.0;
    export cas:intent/intent@0.2.0;
    export cas:provider/provider@0.1.0;
    export cas:runner/runner@0.1.0;
    export cas:tool/tool@0.2.0;
}
WIT
  PYTHONPATH=$root/sdk/python/builder "$tools/bin/python" -c '
import pathlib, sys, componentize
componentize.bindings(*map(pathlib.Path, [sys.executable, ".", "build/bindings"]))' || exit
  # The repository's files, which are newer than the copies in a binary built earlier.
  rm -r vendor/sdk/python && cp -R "$root/sdk/python" vendor/sdk/ &&
    cp "$root"/sdk/templates/python/{app.py,pyproject.toml} . &&
    "$tools/bin/mypy" --strict app.py vendor/sdk/python/cas_sdk &&
    "$tools/bin/mypy" --strict --python-version 3.10 vendor/sdk/python/builder || exit
  for app in "$root"/{sdk/templates/python/roles,plugins/examples}/*/app.py; do
    "$tools/bin/mypy" --strict "$(dirname "$app")"/*.py || exit
  done
)
