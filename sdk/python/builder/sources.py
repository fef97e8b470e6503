"""The files that a build depends on."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

_NOT_SOURCES = {Path("build"), Path("cases.toml")}


def read() -> dict[Path, bytes]:
    """All of the project that its code might import, or read while it is imported."""
    paths = (path for path in _walk(Path()) if path.suffix not in (".key", ".wasm"))
    return {path: path.read_bytes() for path in paths}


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
