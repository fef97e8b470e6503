"""Write cas plugins in Python.

Mark functions in `app.py` with `@command`, `@tool`, `@hook` or `@completer`. Each capability is a
module, such as `workspaces` or `screen`, which may be imported only if `plugin.toml` asks for it.
What a plugin prints goes to its log.
"""

from .commands import Block, Invocation, Items, Reply, ShowTab, Table, Task, command
from .completers import Completion, completer
from .errors import Error, ErrorKind
from .hooks import Verdict, hook
from .tools import Call, Image, Output, tool

__all__ = [
    "Block",
    "Call",
    "Completion",
    "Error",
    "ErrorKind",
    "Image",
    "Invocation",
    "Items",
    "Output",
    "Reply",
    "ShowTab",
    "Table",
    "Task",
    "Verdict",
    "command",
    "completer",
    "hook",
    "tool",
]
