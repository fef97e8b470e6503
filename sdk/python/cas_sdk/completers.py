"""Defining completers, which suggest what the user may type next."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from ._handlers import registrar


@dataclass(frozen=True)
class Completion:
    text: str
    """What takes the place of the typed text. For a mention it also replaces the `@`."""
    description: str = ""


Handler: TypeAlias = Callable[[str], Iterable[str | Completion]]
_H = TypeVar("_H", bound=Handler)

handlers: dict[str, Handler] = {}


def completer(name: str) -> Callable[[_H], _H]:
    """Makes a function complete a command with `complete = true`, or `"@"` with `mentions = true`.

    It gets what follows the name or the `@`, and has two seconds. cas shows the first 50 results.
    """
    return registrar("completer", name, handlers)
