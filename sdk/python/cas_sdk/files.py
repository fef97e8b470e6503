"""The granted folders. Reading needs `files = [...]`, and writing `write = [...]`.

A path is absolute, starts with `~`, or is relative to the directory that cas runs in.
"""

from dataclasses import dataclass
from os import PathLike, fspath

from ._host import call, needs

with needs('`files = ["FOLDER"]` under [capabilities]'):
    from wit_world.imports import files as _wit


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str
    """`file`, `folder`, `link` or `other`."""
    size: int


def read_bytes(path: str | PathLike[str]) -> bytes:
    """A file of at most 16 MiB. A missing one raises `Error` with the code `not-found`."""
    return call(_wit.read, fspath(path))


def read_text(path: str | PathLike[str], encoding: str = "utf-8", errors: str = "strict") -> str:
    """`read_bytes`, decoded."""
    return read_bytes(path).decode(encoding, errors)


def entries(path: str | PathLike[str]) -> list[Entry]:
    """What a folder holds, sorted by name."""
    return [Entry(it.name, it.kind, it.size) for it in call(_wit.entries, fspath(path))]


def write_bytes(path: str | PathLike[str], content: bytes) -> None:
    """Creates or replaces a file, and makes the folders above it."""
    call(_wit.write, fspath(path), content)


def write_text(path: str | PathLike[str], text: str, encoding: str = "utf-8") -> None:
    """`write_bytes`, encoded."""
    write_bytes(path, text.encode(encoding))
