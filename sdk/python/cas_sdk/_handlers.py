"""Functions that answer to a name in the manifest, as those of commands and of tools do."""

from collections.abc import Callable
from typing import Any, TypeVar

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
