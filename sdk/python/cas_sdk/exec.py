"""Programs in the sandbox. Needs `exec = [...]`.

They get no network, and none of the user's files but the plugin's granted folders, read-only.
"""

from dataclasses import dataclass
from os import PathLike, fspath

from ._host import call, needs

with needs('`exec = ["PROGRAM"]` under [capabilities]'):
    from wit_world.imports import exec as _wit


@dataclass(frozen=True)
class Output:
    status: int
    """The exit status, or 128 plus the signal that killed it."""
    stdout: str
    stderr: str


def run(
    program: str,
    *args: str | PathLike[str],
    input: str | None = None,
    directory: str | PathLike[str] | None = None,
) -> Output:
    """Runs a program from the user's PATH, with no shell, and returns whatever its status.

    `directory` is a granted folder; by default it runs in an empty, writable one. A program that
    runs out of time, or prints too much, raises `Error`.
    """
    folder = None if directory is None else fspath(directory)
    output = call(_wit.run, _wit.Job(program, [fspath(arg) for arg in args], input, folder, []))
    return Output(output.status, output.stdout, output.stderr)
