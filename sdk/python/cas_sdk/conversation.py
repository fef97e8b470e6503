"""The chat of the session, and the tokens that it has used. Needs `conversation = true`."""

from dataclasses import dataclass

from ._host import call, needs
from ._shapes import u32

with needs("`conversation = true` under [capabilities]"):
    from wit_world.imports import conversation as _wit


@dataclass(frozen=True)
class Message:
    role: str
    """`user`, `assistant`, `call` for a tool call and its result, or `other`."""
    text: str


@dataclass(frozen=True)
class Usage:
    input: int
    """The tokens of all prompts since the session was opened, cached ones included."""
    cached: int
    output: int
    context: int
    """The tokens of the conversation's last request and its reply."""
    window: int | None
    """The model's context window, if it is known."""


def messages(most: int = 100) -> list[Message]:
    """Returns the latest messages, oldest first, with credentials masked. It stops at 4 MiB."""
    return [Message(it.role.name.lower(), it.text) for it in call(_wit.messages, u32(most))]


def usage() -> Usage:
    tokens = call(_wit.usage)
    return Usage(tokens.input, tokens.cached, tokens.output, tokens.context, tokens.window)
