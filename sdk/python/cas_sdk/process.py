"""Programs that keep running while the session is open. Needs `process = [...]`.

They run in the sandbox, in the project, which they can read and not change. They have no network.
A plugin has one process for each program.
"""

from ._host import call, needs
from ._shapes import u32

with needs('`process = ["PROGRAM"]` under [capabilities]'):
    from wit_world.imports import process as _wit


def start(program: str, *args: str) -> bool:
    """Starts a program from the user's PATH. Returns false if it is running already."""
    return call(_wit.start, program, list(args))


def write(program: str, data: bytes) -> None:
    """Writes to its standard input. If it is not running, the `Error` has the code `closed`."""
    call(_wit.write, program, data)


def read(program: str, timeout: float) -> bytes:
    """Returns more of its standard output, or no bytes after `timeout` seconds or a minute.

    Once it has ended, this raises `Error` with the code `closed` and the end of its standard error.
    """
    return call(_wit.read, program, u32(round(max(timeout, 0) * 1000)))


def stop(program: str) -> None:
    call(_wit.stop, program)
