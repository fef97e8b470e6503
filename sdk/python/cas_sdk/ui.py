"""Progress and questions. Every command, tool and hook may use them.

With nobody there to ask, a question raises `Error` with the code `unattended`.
"""

from collections.abc import Sequence
from typing import TypeVar

from ._host import call, needs

with needs("a [[commands]], [[tools]] or [[hooks]] entry"):
    from wit_world.imports import ui as _wit

_T = TypeVar("_T")


def progress(label: str, done: int = 0, total: int = 0) -> None:
    """`total` is zero if unknown."""
    call(_wit.progress, label, done, total)


def confirm(question: str) -> bool:
    """Whether the user says yes."""
    return call(_wit.confirm, question)


def choose(question: str, options: Sequence[_T]) -> _T | None:
    """The user's choice among 1 to 20 options, each shown as `str` gives it, or `None`."""
    chosen = call(_wit.choose, question, [str(option) for option in options])
    return None if chosen is None else options[chosen]
