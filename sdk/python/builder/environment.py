"""The project's .venv, with what requirements.txt lists."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

VENV = Path(".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
REQUIREMENTS = Path("requirements.txt")
INSTALLED = VENV / "installed-requirements.txt"


def prepare() -> Path:
    """Creates, repairs or updates it as needed. Returns its site-packages."""
    wanted = REQUIREMENTS.read_bytes()
    if INSTALLED.is_file() and INSTALLED.read_bytes() == wanted and (packages := _packages()):
        return packages

    print(f"Installing {REQUIREMENTS} into {VENV}.", file=sys.stderr)
    INSTALLED.unlink(missing_ok=True)
    if _ask("-m", "pip", "--version") is None:
        _create()
    _install()
    if not _packages():
        # An install that was interrupted can look finished to pip.
        _install("--force-reinstall")
    if not (packages := _packages()):
        sys.exit(f"componentize-py does not run. List it in {REQUIREMENTS}, or delete {VENV}.")
    INSTALLED.write_bytes(wanted)
    return packages


def _create() -> None:
    if subprocess.call([sys.executable, "-m", "venv", "--clear", VENV]) != 0:
        sys.exit(f"cannot create {VENV}. On Debian and Ubuntu, install python3-venv.")


def _install(*options: str) -> None:
    pip = [str(PYTHON), "-I", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "install", *options, "--requirement", REQUIREMENTS]) != 0:
        sys.exit(f"cannot install {REQUIREMENTS}")


def _packages() -> Path | None:
    """`None` unless componentize-py loads."""
    probe = "from componentize_py import __file__, script; print(__file__)"
    found = _ask("-c", probe)
    return Path(found).parent.parent if found else None


def _ask(*args: str) -> str | None:
    try:
        done = subprocess.run([PYTHON, "-I", "-X", "utf8", *args], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).strip()
