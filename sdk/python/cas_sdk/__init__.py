"""Write cas plugins in Python.

Mark functions in `app.py` with `@command` or `@tool`. The modules `workspaces`, `model`, `state`,
`files`, `exec`, `http`, `project` and `shell` may be imported only if `plugin.toml` asks for that
capability; `ui` is for every command and tool. What a plugin prints goes to its log.
"""

from .commands import Block, Invocation, Items, Reply, ShowTab, Table, Task, command
from .errors import Error, ErrorKind
from .tools import Call, Image, Output, tool

__all__ = [
    "Block",
    "Call",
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
    "command",
    "tool",
]
