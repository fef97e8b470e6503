"""Defining the agent's tools, and what they take and return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Image:
    media_type: str
    """`image/png`, `image/jpeg`, `image/gif` or `image/webp`."""
    data: bytes


@dataclass(frozen=True)
class Output:
    """A result that is more than a text. A tool can also return a plain string."""

    text: str = ""
    """What the model reads."""
    images: Sequence[Image] = ()
    """At most 8 images of 5 MiB each, for a model that takes images."""
    data: object = None
    """A value for hooks and scripts, sent as JSON. The model gets it if `text` is empty."""
    summary: str | None = None
    """What the user sees in place of `text`."""


Handler: TypeAlias = Callable[[Call], str | Output]
_H = TypeVar("_H", bound=Handler)

handlers: dict[str, Handler] = {}


def tool(name: str) -> Callable[[_H], _H]:
    """Makes a function answer the tool that `plugin.toml` lists under this name.

    What it returns, or the message of what it raises, goes to the model. Calls may run side by
    side, each on an instance of its own.
    """
    return registrar("tool", name, handlers)
