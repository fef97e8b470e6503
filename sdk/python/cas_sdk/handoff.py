"""Handing a task to the user's agent. Needs `agent = true`.

It works in a command, or in a tool that does not declare `access = "none"` or `"write"`. The agent
has its usual approvals, and the plugin never sees its work.
"""

from collections.abc import Iterable

from ._host import call, needs
from ._shapes import texts, u32

with needs("`agent = true` under [capabilities]"):
    from wit_world.imports import handoff as _wit


def hand_over(
    prompt: str,
    *,
    subagent: str | None = None,
    system: str | None = None,
    model: str | None = None,
    tools: Iterable[str] | None = None,
    without: Iterable[str] = (),
    max_rounds: int | None = None,
    max_tokens: int | None = None,
) -> None:
    """Gives the agent a task, which begins when the plugin's call has returned.

    `subagent` names a subagent that does the task in a conversation of its own, and whose report is
    the call's result. `system` is added to its system prompt, and it stops before a request that
    would pass `max_tokens`. Without one the agent itself goes on, which only a command can ask for.

    Of the agent's tools it keeps `tools`, by default all, and leaves out `without`. A name may have
    `*`. A `model` with `*` is the first of the provider's models that fits, or else the usual one.
    """
    kept = None if tools is None else texts(tools)
    rounds = None if max_rounds is None else u32(max_rounds)
    task = _wit.Task(prompt, subagent, system, model, kept, texts(without), rounds, max_tokens)
    call(_wit.hand_over, task)
