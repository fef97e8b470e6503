"""Defining hooks, and the verdict that they return. The events are in `cas_sdk.events`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from ._handlers import registrar
from .events import NAMES, Event, Turn
from .findings import ImportAnswer, Offer


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What a hook wants done. Each event's docstring lists the fields that it takes.

    From a hook without `steer = true`, only `notice` counts.
    """

    notice: str | None = None
    """Lines for the user. Every event takes them."""
    deny: str | None = None
    """Stops a message, a request, a call or an approval, for this reason."""
    ask: str | None = None
    """Has the user asked before a call, for this reason."""
    stop: str | None = None
    """Ends the turn at a call or its result, for this reason."""
    context: str | None = None
    """Text for the model."""
    instructions: list[str] | None = None
    """Texts that the model gets once in a conversation, after a call's result."""
    continue_: str | None = None
    """The agent's next message, at the end of its turn."""
    summary: str | None = None
    """The summary that takes the place of a compacted conversation."""
    offers: list[Offer] | None = None
    """What a hook on `discover` has found."""
    import_: ImportAnswer | None = None
    """What a hook on `import` makes of a folder."""
    would_approve: bool = False
    """Reports that a program behind the hook has tried to approve something. cas only logs that."""
    # Each of the rest replaces the event's field of the same name.
    text: str | None = None
    arguments: dict[str, Any] | None = None
    result: str | None = None
    system: str | None = None
    messages: list[Turn] | None = None
    tools: list[str] | None = None
    model: str | None = None
    autonomy: str | None = None


_E = TypeVar("_E", bound=Event)
Handler: TypeAlias = Callable[[_E], Verdict | None]

handlers: dict[str, Handler[Any]] = {}


def hook(event: type[_E]) -> Callable[[Handler[_E]], Handler[_E]]:
    """Makes a function handle an event that `plugin.toml` lists, as in `@hook(events.ToolCall)`.

    It returns `None` to leave things as they are. An exception from a steering hook denies the
    event, if that can be denied.
    """
    if event not in NAMES:
        raise TypeError("@hook needs a class from cas_sdk.events: @hook(events.ToolCall)")
    return registrar("hook", NAMES[event], handlers)
