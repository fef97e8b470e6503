"""Gets the attention of a user who is looking elsewhere. Needs `notifications = true`."""

from ._host import call, needs

with needs("`notifications = true` under [capabilities]"):
    from wit_world.imports import notifications as _wit


def notify(text: str) -> None:
    """Sends one line of up to 200 characters. cas drops a second one within a second."""
    call(_wit.notify, text)
