"""Status items and panes, which last until they are removed or the session closes.

Needs `screen = true`. cas draws them under the name of the plugin.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ._host import call, needs
from ._shapes import texts
from .commands import Items, Table

with needs("`screen = true` under [capabilities]"):
    from wit_world.imports import screen as _wit


Tone = Literal["plain", "muted", "good", "warning", "bad"]


@dataclass(frozen=True)
class Item:
    """An entry of `Items` with a mark other than a bullet, as in a checklist."""

    text: str
    mark: Literal["bullet", "todo", "active", "done"]


@dataclass(frozen=True)
class Diff:
    text: str
    """A unified diff."""


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int = 0
    """Zero if unknown."""


@dataclass(frozen=True)
class Buttons:
    commands: Mapping[str, str]
    """Maps each label to one of the plugin's own commands and its arguments, without a slash."""


Widget: TypeAlias = str | Items | Table | Diff | Progress | Buttons
"""One piece of a pane. A string is Markdown."""


def set_status(id: str, text: str, tone: Tone = "plain") -> None:
    """Shows up to 80 characters in the status line. An empty text removes the item."""
    call(_wit.set_status, id, text, _wit.Tone[tone.upper()])


def set_pane(id: str, title: str, *widgets: Widget) -> None:
    """Shows a pane, or replaces the one with this id. A plugin can have four, of 256 KiB each."""
    call(_wit.set_pane, id, title, [_to_wit(widget) for widget in widgets])


def remove_pane(id: str) -> None:
    call(_wit.remove_pane, id)


def _to_wit(widget: Widget) -> _wit.Widget:
    match widget:
        case str():
            return _wit.Widget_Markdown(widget)
        case Items(items):
            entries = [items] if isinstance(items, str) else items
            marked = (it if isinstance(it, Item) else Item(str(it), "bullet") for it in entries)
            return _wit.Widget_Items(
                [_wit.Item(it.text, _wit.Mark[it.mark.upper()]) for it in marked]
            )
        case Table(columns, rows):
            return _wit.Widget_Table(_wit.Table(texts(columns), [texts(row) for row in rows]))
        case Diff(text):
            return _wit.Widget_Diff(text)
        case Progress(label, done, total):
            return _wit.Widget_Progress(_wit.Progress(label, done, total))
        case Buttons(commands):
            return _wit.Widget_Buttons([_wit.Button(*button) for button in commands.items()])
    raise TypeError(f"a pane cannot show a {type(widget).__name__}")
