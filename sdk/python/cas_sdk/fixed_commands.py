"""The lines of the shell that the user has agreed to. Needs `fixed-commands = [...]`.

They run in the project, inside the sandbox and with no network, and nobody is asked. It works in a
command or a hook.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ._host import call, needs
from ._shapes import u32

with needs('`fixed-commands = ["LINE"]` under [capabilities]'):
    from wit_world.imports import fixed_commands as _wit


@dataclass(frozen=True)
class Folders:
    """Absolute paths, as the commands see them."""

    package_folder: str | None
    """The plugin's included files, if it lends them."""
    data: str
    """A folder that the commands can write in, and that outlasts the session."""
    temporary: str
    """Where the `files` of `run` are put."""


@dataclass(frozen=True)
class Outcome:
    stdout: str
    stderr: str
    status: int | None
    """The exit status, or 128 plus the signal that killed it. A command that timed out has none."""


def own_folders() -> Folders:
    folders = call(_wit.own_folders)
    return Folders(folders.package_folder, folders.data, folders.temporary)


def run(
    command: str,
    *,
    input: str = "",
    env: Mapping[str, str] | None = None,
    files: Mapping[str, str] | None = None,
    seconds: int | None = None,
) -> Outcome:
    """Runs a line exactly as `plugin.toml` lists it, and returns whatever its status.

    `files` has the names and texts of files to put in the temporary folder first. With
    `project = "write"` the line can change the project, unless the agent only suggests. `/undo`
    takes those changes back.
    """
    limit = None if seconds is None else u32(seconds)
    job = _wit.Job(command, input, list((env or {}).items()), list((files or {}).items()), limit)
    outcome = call(_wit.run, job)
    return Outcome(outcome.stdout, outcome.stderr, outcome.status)
