"""Strings that last between runs, and that no other plugin sees. Needs `state = BYTES`."""

from typing import TypeVar, overload

from ._host import call, needs

with needs("`state = BYTES` under [capabilities]"):
    from wit_world.imports import state as _wit

_T = TypeVar("_T")


@overload
def get(key: str) -> str | None: ...
@overload
def get(key: str, default: _T) -> str | _T: ...
def get(key: str, default: object = None) -> object:
    """The key's value, or `default` if it has none."""
    value = call(_wit.get, key)
    return default if value is None else value


def set(key: str, value: str) -> None:
    """Raises `Error` with the code `quota` if all keys and values together would not fit."""
    call(_wit.set, key, value)


def remove(key: str) -> None:
    """The key need not be there."""
    call(_wit.remove, key)


def keys() -> list[str]:
    """Sorted."""
    return call(_wit.keys)
