"""Commands that keep running in the background. Needs `shell = true`.

It works wherever `shell` does. A plugin reaches only the jobs that it has started, and they all end
with the session.
"""

from dataclasses import dataclass

from ._host import call, needs
from ._shapes import u32

with needs("`shell = true` under [capabilities]"):
    from wit_world.imports import jobs as _wit


@dataclass(frozen=True)
class Port:
    inside: int
    """The TCP port on which the job listens. Later commands reach it at `localhost`."""
    outside: int | None
    """The port at which the user's own programs reach it, after `open`."""


@dataclass(frozen=True)
class Status:
    output: str
    """What the job has printed since the last status, shortened to fit a result."""
    is_running: bool
    exit_status: int | None
    """128 plus the signal, if one has killed it. A job that runs, or that was stopped, has none."""
    ports: list[Port]


def start(command: str, *, network: bool = False, secrets: bool = False) -> int:
    """Starts a line in the sandbox, and returns the job's id at once.

    With `secrets` it may read `.env` files and private keys. If the user says no, it raises
    `Error` with the code `not-approved`.
    """
    return call(_wit.start, command, network, secrets)


def read(id: int) -> Status:
    return _status(call(_wit.read, u32(id)))


def wait(id: int, *, text: str | None = None, seconds: int | None = None) -> Status:
    """Waits until the job has ended or printed `text`, or for `seconds`, which is 60 by default.

    Without `text` it also returns when the job listens on a port that no status has had.
    """
    return _status(call(_wit.wait, u32(id), text, None if seconds is None else u32(seconds)))


def send(id: int, input: str) -> Status:
    """Writes to the job's standard input, after the approval that a command would need."""
    return _status(call(_wit.send, u32(id), input))


def stop(id: int) -> Status:
    return _status(call(_wit.stop, u32(id)))


def open(id: int) -> Status:
    """Asks the user to let their own programs, such as a browser, reach the job's ports.

    If it listens on none, the `Error` has the code `closed`.
    """
    return _status(call(_wit.open, u32(id)))


def _status(status: _wit.Status) -> Status:
    ports = [Port(port.inside, port.outside) for port in status.ports]
    return Status(status.output, status.is_running, status.exit_status, ports)
