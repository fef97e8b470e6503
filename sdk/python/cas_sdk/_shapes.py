"""Checks a value against a type of the bindings, which trap on one that does not fit."""

import dataclasses
import functools
import typing
from collections.abc import Iterable
from typing import Any

hints = functools.cache(typing.get_type_hints)


def check(value: Any, hint: Any, name: str) -> None:
    """Raises a `TypeError` or a `ValueError` that calls the value by `name`."""
    cases = typing.get_args(hint) if typing.get_origin(hint) is typing.Union else (hint,)
    classes = [typing.get_origin(case) or case for case in cases]
    for case, cls in zip(cases, classes, strict=True):
        if isinstance(value, cls):
            return _check_contents(value, case, name)
    wanted = " or ".join("None" if cls is type(None) else cls.__name__ for cls in classes)
    raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def u32(value: int) -> int:
    """Lowers a limit to what a u32 holds. `check` cannot tell that type from a u64."""
    return min(value, (1 << 32) - 1) if isinstance(value, int) else value


def texts(values: Iterable[object]) -> list[str]:
    # A string is iterable, but nobody wants a cell for each letter.
    return [values] if isinstance(values, str) else [str(value) for value in values]


def _check_contents(value: Any, hint: Any, name: str) -> None:
    if hint is str:
        # A lone surrogate has no UTF-8.
        value.encode()
    elif hint is int:
        if not 0 <= value < 1 << 64:
            raise ValueError(f"{name} is out of range: {value}")
    elif dataclasses.is_dataclass(value):
        for field, field_hint in hints(hint).items():
            check(getattr(value, field), field_hint, field)
    elif members := typing.get_args(hint):
        if isinstance(value, list):
            members *= len(value)
        if len(value) != len(members):
            raise ValueError(f"{name} must have {len(members)} items, not {len(value)}")
        for item, member in zip(value, members, strict=True):
            check(item, member, f"an item of {name}")
