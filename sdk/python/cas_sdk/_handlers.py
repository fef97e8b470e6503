"""Functions that answer to a name in the manifest, as those of commands and of tools do."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .errors import Error

_H = TypeVar("_H")


def registrar(kind: str, name: str, handlers: dict[str, Any]) -> Callable[[_H], _H]:
    """The decorator `@kind(name)`."""
    if not isinstance(name, str):
        raise TypeError(f'@{kind} needs the name from plugin.toml: @{kind}("name")')

    def register(handler: _H) -> _H:
        if name in handlers:
            raise ValueError(f"the {kind} {name!r} has two functions")
        handlers[name] = handler
        return handler

    return register


def match_manifest(kind: str, handlers: Mapping[str, object], project: str) -> None:
    """Raises unless each entry of that kind has a function, and each function an entry."""
    manifest = tomllib.loads(Path(project, "plugin.toml").read_text("utf-8-sig"))
    listed = {entry["name"] for entry in manifest.get(f"{kind}s", [])}
    faults = [
        f'plugin.toml lists the {kind} "{name}", and no function has @{kind}("{name}")'
        for name in sorted(listed - handlers.keys())
    ] + [
        f'@{kind}("{name}") needs a [[{kind}s]] entry of that name in plugin.toml'
        for name in sorted(handlers.keys() - listed)
    ]
    if faults:
        raise Error("\n".join(faults))
