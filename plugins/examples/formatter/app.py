"""Runs a formatter on each file that a tool call has changed.

To try it, copy this folder's files over a project from `cas plugin new NAME --lang python`.
"""

import shlex
from fnmatch import fnmatchcase

from cas_sdk import Error, Verdict, events, hook, settings, shell


@hook(events.ToolResult)
def format_changed_files(event: events.ToolResult) -> Verdict:
    notes = [run(command, path) for path in event.changed if (command := formatter_for(path))]
    return Verdict(context="\n".join(notes) or None)


def formatter_for(path: str) -> str | None:
    for entry in settings.get("formatters"):
        pattern, _, command = entry.partition(":")
        if fnmatchcase(path, pattern.strip()):
            return str(command.strip())
    return None


def run(command: str, path: str) -> str:
    """Formats one file, and returns what the model should know about it."""
    # The model chose the name. The quotes keep it from being a command, and `./` an option.
    try:
        outcome = shell.run(f"{command} {shlex.quote(f'./{path}')}", seconds=30)
    except Error as error:
        return f"{path} was not formatted: {error.message}"
    if outcome.status != 0:
        return f"`{command}` failed on {path}:\n{outcome.output}"
    return f"`{command}` has formatted {path}. Read it again before you edit it."
