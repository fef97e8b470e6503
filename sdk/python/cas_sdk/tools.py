"""Defining the agent's tools, and what they take."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from ._handlers import registrar


@dataclass(frozen=True)
class Call:
    """One use of a tool."""

    name: str
    """The tool's name as `plugin.toml` has it."""
    args: dict[str, Any]
    """As the model wrote them. They need not fit the schema."""
    room: int
    """Of a result with more bytes than this, the model sees only the start and the end."""
    extras: dict[str, str] = field(default_factory=dict)
    """Further settings. Ignore the names that you do not know."""


Handler: TypeAlias = Callable[[Call], str]
_H = TypeVar("_H", bound=Handler)

handlers: dict[str, Handler] = {}


def tool(name: str) -> Callable[[_H], _H]:
    """Makes a function answer the tool that `plugin.toml` lists under this name.

    What it returns, or the message of what it raises, goes to the model. Calls may run side by
    side, each on an instance of its own.
    """
    return registrar("tool", name, handlers)
