"""Running componentize-py on a project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

_SDK = "vendor/sdk/python"
# Left alone, the name of each would depend on which of the others the manifest brings in.
_MODULES = {
    "cas:types/types@0.1.0": "types",
    "cas:provider/types@0.1.0": "provider_types",
    "wasi:http/types@0.2.12": "http_types",
}
# Its own launcher holds the path of the .venv, and breaks when the project moves.
_LAUNCHER = "import sys; from componentize_py import script; sys.exit(script())"
_TRACEBACK = "Traceback (most recent call last):\n"
# The directories of the path are mounted as /0, /1 and so on.
_INNER_FRAME = re.compile(
    r'(?m)^  File "(/1/|<frozen |/python/(importlib|contextlib)).*\n( {4}.*\n)*'
)


def bindings(python: Path, project: Path, output: Path) -> None:
    """Writes the stubs that editors and type checkers read."""
    shutil.rmtree(output, ignore_errors=True)
    _run(python, project, "bindings", str(output.absolute()))


def component(python: Path, project: Path) -> Path:
    """Returns the component, which it leaves in `project`."""
    output = "plugin.wasm"
    _run(python, project, "componentize", "-p", ".", "-p", _SDK, "cas_sdk._exports", "-o", output)
    return project / output


def _run(python: Path, project: Path, *args: str) -> None:
    python = python.absolute()
    options = ["--quiet", "--wit-path", "vendor/wit", "--world", "local:plugin/plugin"]
    options += [f"--import-interface-name={name}={module}" for name, module in _MODULES.items()]
    done = subprocess.run(
        [python, "-I", "-c", _LAUNCHER, *options, *args],
        cwd=project,
        # It bundles packages from VIRTUAL_ENV, which may be some other project's.
        env={**os.environ, "VIRTUAL_ENV": str(python.parent.parent), "RUST_BACKTRACE": "0"},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode != 0:
        sys.exit(_explain(done.stderr) or f"componentize-py ended with status {done.returncode}")


def _explain(report: str) -> str:
    """Keeps the plugin's own traceback, without the tool's around it or the SDK's within it."""
    report = report.split("AssertionError: ", 1)[-1]
    if _TRACEBACK in report:
        report = report.rsplit("\nCaused by:", 1)[0]
    report = _INNER_FRAME.sub("", report).removeprefix(f"{_TRACEBACK}cas_sdk.errors.Error: ")
    return report.replace('File "/0/', 'File "').strip()
