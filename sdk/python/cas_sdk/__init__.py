"""Write cas plugins in Python.

Mark functions in `app.py` with `@command`. The modules `workspaces`, `model`, `state`, `files`,
`exec` and `http` may be imported only if `plugin.toml` asks for that capability; `ui` is for every
command. What a plugin prints goes to its log.
"""

from .commands import Block, Invocation, Items, Reply, Table, command
from .errors import Error, ErrorKind

__all__ = ["Block", "Error", "ErrorKind", "Invocation", "Items", "Reply", "Table", "command"]
