"""Builds the project in the current directory into build/plugin.wasm.

componentize-py is slow and never gives the same bytes twice, and cas compiles each new component
afresh. So a build whose inputs have not changed leaves the last component in place.

If the manifest includes build/sources, the author's code is not among those inputs. It is packed
beside the component, which holds only Python, the SDK and the modules that the code imports.
Otherwise the code runs during the build, and the component is a snapshot of the memory afterwards.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import componentize
import environment
import imports
import sources

BUILD = Path("build")
OUTPUT = BUILD / "plugin.wasm"
STAMP = BUILD / "plugin.stamp"
BINDINGS = BUILD / "bindings"
# cas_sdk/_loader.py reads this file while the component is built.
IMPORTS = Path("cas-imports.json")


def main() -> None:
    packages = environment.prepare()
    files = sources.read()
    if sources.are_included(files):
        sources.stage(files)
        try:
            found = imports.find(sources.own_modules(files))
        except imports.NeedsSnapshotError as reason:
            print(f"{reason}. Building with the sources inside the component.", file=sys.stderr)
        else:
            return build_without_sources(files, found, packages)
    build(files, sources.fingerprint(files, packages))


def build_without_sources(files: dict[Path, bytes], found: imports.Imports, packages: Path) -> None:
    def with_imports(required: object) -> dict[Path, bytes]:
        listed = {"required": required, "optional": sorted(found.optional)}
        return {**sources.vendored(files), IMPORTS: json.dumps(listed).encode()}

    # Only the names count, so that moving an import to another line rebuilds nothing.
    inputs = sources.fingerprint(with_imports(sorted(found.required)), packages)
    build(with_imports(found.required), inputs)


def build(files: dict[Path, bytes], inputs: bytes) -> None:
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
