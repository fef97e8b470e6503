"""An agent with a conversation of its own. Needs `subagent = TOKENS`, the budget for one call.

What its tools do must also be within the rights of the plugin, so reading the project needs
`project`, and commands need `shell`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ._host import call, needs

with needs("`subagent = TOKENS` under [capabilities]"):
    from wit_world.imports import subagent as _wit


@dataclass(frozen=True)
class Report:
    text: str
    """The subagent's last reply."""
    tokens: int
    """The tokens of all its prompts and replies."""


def run(
    prompt: str,
    *,
    system: str | None = None,
    tools: Iterable[str] = (),
    max_tokens: int | None = None,
) -> Report:
    """Runs a subagent with the named tools. `system` is added to the agent's system prompt.

    Before a request that would pass `max_tokens` or the budget, it raises `Error` with the code
    `budget`.
    """
    report = call(_wit.run, _wit.Job(prompt, system, list(tools), max_tokens))
    return Report(report.text, report.tokens)
