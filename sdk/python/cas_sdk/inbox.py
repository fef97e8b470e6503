"""Where a channel hands over what it hears. It works only inside `Channel.listen`."""

from ._host import call, needs

with needs("a [[channels]] entry"):
    from wit_world.imports import inbox as _wit


def connected() -> None:
    """Reports that the service has accepted the connection."""
    call(_wit.connected)


def deliver(*, id: str, sender: str, chat: str, text: str | None, is_group: bool = False) -> None:
    """Hands over a message. Once this returns, the message may be acknowledged.

    cas drops a message whose `id` it has seen, and admits by `sender`. `chat` is what `send` needs
    in order to answer. `text` is `None` for a picture, a file and the like.
    """
    call(_wit.deliver, _wit.Message(id, sender, chat, is_group, text, []))
