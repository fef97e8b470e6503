"""One WebSocket at a time, which is closed when the call ends.

Needs `websocket = true`, and the right to the origin as for HTTP.
"""

from ._host import call, needs
from ._shapes import u32

with needs("`websocket = true` under [capabilities]"):
    from wit_world.imports import websocket as _wit


def open(url: str) -> None:
    """Replaces the connection that is open. It follows no redirect."""
    call(_wit.open, url)


def send(message: str | bytes) -> None:
    """Sends a text or a binary message of at most 4 MiB."""
    if isinstance(message, str):
        call(_wit.send, _wit.Message_Text(message))
    else:
        call(_wit.send, _wit.Message_Binary(message))


def receive(timeout: float) -> str | bytes | None:
    """Returns the next message, or `None` after `timeout` seconds or a minute.

    Once the connection is over, this raises `Error` with the code `closed`.
    """
    message = call(_wit.receive, u32(round(max(timeout, 0) * 1000)))
    return None if message is None else message.value
