"""What has lately been done to the open tabs. Needs `workspaces = "read"`."""

from dataclasses import dataclass

from ._host import call, needs
from ._shapes import u32

with needs('`workspaces = "read"` or `"write"` under [capabilities]'):
    from wit_world.imports import history as _wit


@dataclass(frozen=True)
class Change:
    tab: str
    """The tab's id."""
    days_ago: int
    """By the user's clock: 0 is today."""
    author: str
    """`user`, `file`, `model NAME` or `plugin NAME`."""
    note: str
    """What caused the change, such as the first line of the request."""


def recent(days: int) -> list[Change]:
    """Returns each tab's changes, oldest first, as far back as `days` before today."""
    return [Change(it.tab, it.days_ago, it.author, it.note) for it in call(_wit.recent, u32(days))]
