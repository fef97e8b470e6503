"""The shell in the agent's project. Needs `shell = true`.

It works in a command, a hook, or a tool that declares no `access`.
"""

from dataclasses import dataclass

from ._host import call, needs
from ._shapes import u32

with needs("`shell = true` under [capabilities]"):
    from wit_world.imports import shell as _wit


@dataclass(frozen=True)
class Outcome:
    output: str
    """Both streams as they came, shortened to fit a result."""
    status: int | None
    """The exit status, or 128 plus the signal that killed it. A command that timed out has none."""


def run(
    command: str, *, network: bool = False, secrets: bool = False, seconds: int | None = None
) -> Outcome:
    """Runs a line in the sandbox, and returns whatever its status.

    With `secrets` it may read `.env` files and private keys. If the user says no, it raises
    `Error` with the code `not-approved`.
    """
    limit = None if seconds is None else u32(seconds)
    outcome = call(_wit.run, _wit.Job(command, network, secrets, limit))
    return Outcome(outcome.output, outcome.status)
