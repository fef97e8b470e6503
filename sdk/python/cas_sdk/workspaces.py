"""The open tabs. Needs `workspaces = "read"`, or `"write"` to change any.

A command sees the tabs as they were when it began, with its own changes on top.
"""

from dataclasses import dataclass
from typing import Literal

from ._host import call, needs

with needs('`workspaces = "read"` or `"write"` under [capabilities]'):
    from wit_world.imports import workspaces as _wit


@dataclass(frozen=True)
class Tab:
    id: str
    title: str
    kind: str
    """`document`, `list` or `code`."""
    active: bool
    """Whether the user has it selected."""


def tabs() -> list[Tab]:
    """Oldest first."""
    return [Tab(tab.id, tab.title, tab.kind, tab.active) for tab in call(_wit.tabs)]


def active() -> Tab | None:
    """The tab that the user has selected."""
    return next((tab for tab in tabs() if tab.active), None)


def read(id: str) -> str:
    """A tab's text."""
    return call(_wit.read, id)


def create(
    title: str, content: str, *, kind: Literal["document", "list", "code"] = "document"
) -> str:
    """Returns the new tab's id. A title that is taken gets a number."""
    return call(_wit.create, title, kind, content)


def update(id: str, content: str) -> None:
    """Replaces a tab's text, as one version that the user can undo."""
    call(_wit.update, id, content)
