"""The files that a build depends on."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

_NOT_SOURCES = {Path("build"), Path("cases.toml")}
_MANIFEST = Path("plugin.toml")
_STAGED = Path("build/sources")
_VENDORED = (("vendor", "sdk"), ("vendor", "wit"))


def read() -> dict[Path, bytes]:
    """All of the project that its code might import, or read while it is imported."""
    paths = (path for path in _walk(Path()) if path.suffix not in (".key", ".wasm"))
    return {path: path.read_bytes() for path in paths}


def vendored(files: dict[Path, bytes]) -> dict[Path, bytes]:
    """Returns the SDK and the WIT files, with the world that matches the manifest."""
    return {path: content for path, content in files.items() if path.parts[:2] in _VENDORED}


def own_modules(files: dict[Path, bytes]) -> dict[Path, bytes]:
    modules = (path for path in files if path.suffix == ".py" and path.parts[:2] not in _VENDORED)
    return {path: files[path] for path in modules}


def are_included(files: dict[Path, bytes]) -> bool:
    """Whether the manifest packs build/sources. Python 3.10 has no TOML parser to ask."""
    return re.search(rb"""(?m)^[^#\n]*["']build/sources/?["']""", files[_MANIFEST]) is not None


def stage(files: dict[Path, bytes]) -> None:
    """Puts the author's modules and the manifest where cas packs them from."""
    shutil.rmtree(_STAGED, ignore_errors=True)
    write({**own_modules(files), _MANIFEST: files[_MANIFEST]}, _STAGED)


def write(files: dict[Path, bytes], directory: Path) -> None:
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content)


def fingerprint(files: dict[Path, bytes], packages: Path) -> bytes:
    """Installed packages count by size and time: they are large, and pip rewrites them whole."""
    own = [(path, hashlib.sha256(content).digest()) for path, content in files.items()]
    stats = ((path.relative_to(packages), path.stat()) for path in _walk(packages))
    installed = [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats]
    return hashlib.sha256(ascii((own, installed)).encode()).digest()


def _walk(directory: Path) -> Iterator[Path]:
    for name in sorted(os.listdir(directory)):
        path = directory / name
        if name.startswith(".") or name in ("__pycache__", "node_modules") or path in _NOT_SOURCES:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            yield from _walk(path)
