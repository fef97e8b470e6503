"""Builds the project in the current directory into build/plugin.wasm.

componentize-py never gives the same bytes twice, and cas compiles each new component afresh. So a
build whose inputs have not changed leaves the last one in place.
"""

import hashlib
import sys
import tempfile
from pathlib import Path

import componentize
import environment
import sources

BUILD = Path("build")
OUTPUT = BUILD / "plugin.wasm"
STAMP = BUILD / "plugin.stamp"
BINDINGS = BUILD / "bindings"


def main() -> None:
    packages = environment.prepare()
    files = sources.read()
    inputs = sources.fingerprint(files, packages)
    built = OUTPUT.is_file() and STAMP.is_file() and BINDINGS.is_dir()
    if built and STAMP.read_bytes() == stamp(inputs, OUTPUT):
        return

    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        # It sees only this copy, so nothing outside the fingerprint can get into the component.
        copy = Path(scratch)
        sources.write(files, copy)
        componentize.bindings(environment.PYTHON, copy, BINDINGS)
        component = componentize.component(environment.PYTHON, copy)
        STAMP.write_bytes(stamp(inputs, component))
        component.replace(OUTPUT)


def stamp(inputs: bytes, component: Path) -> bytes:
    return hashlib.sha256(inputs + component.read_bytes()).hexdigest().encode()


if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"building needs Python 3.10 or later, and this is {sys.version.split()[0]}")
try:
    main()
except OSError as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    sys.exit(130)
