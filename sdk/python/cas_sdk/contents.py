"""The files that the manifest packs under `include`. It needs no right."""

from wit_world.imports import contents as _wit

from ._host import call


def paths() -> list[str]:
    """Returns the paths, sorted. They are relative to the manifest, with `/` between names."""
    return call(_wit.paths)


def read_bytes(path: str) -> bytes:
    """A missing file raises `Error` with the code `not-found`."""
    return call(_wit.read, path)


def read_text(path: str, encoding: str = "utf-8") -> str:
    """`read_bytes`, decoded."""
    return read_bytes(path).decode(encoding)
