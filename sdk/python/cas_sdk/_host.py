"""Calling the host through the generated bindings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from componentize_py_types import Err

from ._shapes import check, hints
from .errors import Error

_P = ParamSpec("_P")
_T = TypeVar("_T")

connected = False
"""False while the top level of the plugin's modules runs, which may be during the build."""


@contextmanager
def needs(declaration: str) -> Iterator[None]:
    """Surrounds the import of bindings that exist only if the manifest has `declaration`."""
    try:
        yield
    except ImportError:
        raise ImportError(f"add {declaration} in plugin.toml") from None


def require_connection() -> None:
    if not connected:
        raise RuntimeError(
            "the top level may run at build time, with no cas; do this in a function"
        )


def call(function: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Calls a function of a `cas:*` interface, and raises its error as an `Error`."""
    require_connection()
    for value, (name, hint) in zip(args, hints(function).items(), strict=False):
        check(value, hint, name)
    try:
        return function(*args, **kwargs)
    except Err as failure:
        error = failure.value
    raise Error(error.message, code=error.code, kind=error.kind.name.lower())
