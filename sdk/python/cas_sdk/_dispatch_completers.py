"""The completer role, filled by the functions that have `@completer`."""

from wit_world.exports import completer as wit

from ._manifest import manifest
from .completers import Completion, handlers
from .errors import Error


class Completer:
    def __init__(self) -> None:
        listed = {it["name"] for it in manifest().get("commands", []) if it.get("complete")}
        listed |= {"@"} if manifest().get("mentions") else set()
        if listed != handlers.keys():
            raise Error(
                f"plugin.toml completes {sorted(listed)}, and @completer has {sorted(handlers)}"
            )

    def complete(self, command: str | None, typed: str) -> list[wit.Completion]:
        found = handlers[command or "@"](typed)
        completions = (it if isinstance(it, Completion) else Completion(it) for it in found)
        return [wit.Completion(it.text, it.description) for it in completions]
