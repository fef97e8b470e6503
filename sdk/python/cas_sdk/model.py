"""The user's model. Needs `model = TOKENS`, the budget for one run of a command."""

from dataclasses import dataclass

from ._host import call, needs
from ._shapes import u32

with needs("`model = TOKENS` under [capabilities]"):
    from wit_world.imports import model as _wit


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: int
    """What the prompt and the answer together took from the budget."""


def ask(prompt: str, *, system: str | None = None, max_tokens: int | None = None) -> Answer:
    """An answer that was cut short or refused raises `Error`.

    The host lowers `max_tokens` to what is left of the budget.
    """
    limit = None if max_tokens is None else u32(max_tokens)
    answer = call(_wit.ask, _wit.Question(prompt, system, limit, []))
    return Answer(answer.text, answer.tokens)
