"""The command role, filled by the functions that have `@command`."""

import inspect
from collections.abc import Sequence

from wit_world.exports import command as wit

from ._failures import PROJECT
from ._manifest import match_manifest
from ._shapes import texts
from .commands import DISCOVERED, Handler, Invocation, Items, ShowTab, Table, Task, handlers
from .errors import Error


class Command:
    def __init__(self) -> None:
        match_manifest("command", {name: it for name, it in handlers.items() if name != DISCOVERED})

    def run(self, call: wit.Invocation) -> list[wit.Block]:
        handler = handlers.get(call.command, handlers.get(DISCOVERED))
        if handler is None:
            raise Error(f'the command "{call.command}" needs a function with @command("*")')
        reply = handler(Invocation(call.command, call.text, call.args, call.input))
        if reply is None:
            return []
        blocks = reply if isinstance(reply, Sequence) and not isinstance(reply, str) else [reply]
        return [_to_wit(block, handler) for block in blocks]


def _to_wit(block: object, handler: Handler) -> wit.Block:
    match block:
        case str():
            return wit.Block_Markdown(block)
        case Table(columns, rows):
            return wit.Block_Table(wit.Table(texts(columns), [texts(row) for row in rows]))
        case Items(items):
            return wit.Block_Items(texts(items))
        case ShowTab(id):
            return wit.Block_Tab(id)
        case Task(text):
            return wit.Block_Task(text)
    cause = f"a reply is made of str, Table, Items, ShowTab and Task, not {type(block).__name__}"
    raise Error(f"{_place(handler)}TypeError: {cause}", code="exception")


def _place(handler: Handler) -> str:
    """It has returned, so no traceback leads to it."""
    code = getattr(inspect.unwrap(handler), "__code__", None)
    return f"{code.co_filename.removeprefix(PROJECT)}:{code.co_firstlineno}: " if code else ""
