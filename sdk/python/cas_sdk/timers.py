"""Timers, which last while the session is open. Needs a hook on `timer`."""

from ._host import call, needs

with needs('a [[hooks]] entry with `event = "timer"`'):
    from wit_world.imports import timers as _wit


def set(name: str, seconds: float) -> None:
    """Sends the plugin one `Timer` event with this name, after at least 0.1 seconds.

    It replaces a timer of the same name. A plugin can have 16.
    """
    call(_wit.set, name, round(seconds * 1000))


def cancel(name: str) -> None:
    call(_wit.cancel, name)
