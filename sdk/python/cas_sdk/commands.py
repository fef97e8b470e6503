"""Defining commands, and what they take and return."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from ._handlers import registrar


@dataclass(frozen=True)
class Invocation:
    """One use of a command."""

    command: str
    """The command's name as `plugin.toml` or an offer has it."""
    text: str = ""
    """The rest of the message."""
    args: list[str] = field(default_factory=list)
    """`text`, split at white space."""
    input: str | None = None
    """What was piped into `cas -p`."""


@dataclass(frozen=True)
class Table:
    """A table that the host lays out. Each cell is shown as `str` gives it."""

    columns: Iterable[str]
    rows: Iterable[Iterable[object]]


@dataclass(frozen=True)
class Items:
    """A list with bullets. Each item is shown as `str` gives it."""

    items: Iterable[object]


@dataclass(frozen=True)
class ShowTab:
    """Makes a tab that the command has written the result, in place of a reply."""

    id: str


@dataclass(frozen=True)
class Task:
    """A task for the agent, which begins when the command has returned. Needs `agent = true`."""

    text: str


Block: TypeAlias = str | Table | Items | ShowTab | Task
"""One piece of a reply. A string is Markdown."""

Reply: TypeAlias = Block | Sequence[Block] | None

Handler: TypeAlias = Callable[[Invocation], Reply]
_H = TypeVar("_H", bound=Handler)

handlers: dict[str, Handler] = {}

DISCOVERED = "*"


def command(name: str) -> Callable[[_H], _H]:
    """Makes a function answer the command that `plugin.toml` lists under this name.

    `@command("*")` answers the commands that a hook on `discover` offers. The plugin still
    needs one entry under `[[commands]]`.

    Its changes to tabs and to state are stored together if it returns, and not at all if it raises.
    A global variable may outlive a call, but is not sure to.
    """
    return registrar("command", name, handlers)
