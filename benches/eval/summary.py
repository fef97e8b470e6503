"""The report: totals for each agent, and who solved what. The two splits are never added up."""

from dataclasses import dataclass

from results import Result
from task import SPLITS


@dataclass(frozen=True)
class Totals:
    split: str
    agent: str
    tasks: int
    solved: int
    input_tokens: int
    output_tokens: int
    tokens_per_solved: int | None  # the tokens of all tasks, with the failed ones
    requests: int
    uncounted: int
    at_limit: int
    seconds: float


def total(results: list[Result]) -> Totals:
    solved = sum(it.solved for it in results)
    input_tokens = sum(it.input_tokens for it in results)
    output_tokens = sum(it.output_tokens for it in results)
    return Totals(
        split=results[0].split,
        agent=results[0].agent,
        tasks=len(results),
        solved=solved,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        tokens_per_solved=round((input_tokens + output_tokens) / solved) if solved else None,
        requests=sum(it.requests for it in results),
        uncounted=sum(it.uncounted for it in results),
        at_limit=sum(it.limit_reached is not None for it in results),
        seconds=round(sum(it.seconds for it in results), 1),
    )


def totals(results: list[Result]) -> list[Totals]:
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        groups.setdefault((result.split, result.agent), []).append(result)
    return [total(group) for group in groups.values()]


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def totals_table(agents: list[Totals]) -> str:
    head = ["agent", "solved", "tokens in", "tokens out", "tokens per solved task"]
    rows = [[*head, "requests", "stopped at a limit", "seconds"]]
    for it in agents:
        counts = [it.input_tokens, it.output_tokens, it.tokens_per_solved]
        counts += [it.requests, it.at_limit, round(it.seconds)]
        cells = ["-" if count is None else f"{count:,}" for count in counts]
        rows.append([it.agent, f"{it.solved} of {it.tasks}", *cells])
    return table(rows)


def tasks_table(results: list[Result], agents: list[str]) -> str:
    solved = {(it.task, it.agent) for it in results if it.solved}
    rows = [["task", "kind", "level", *agents]]
    for task, kind, level in dict.fromkeys((it.task, it.kind, it.level) for it in results):
        marks = ["solved" if (task, agent) in solved else "-" for agent in agents]
        rows.append([task, kind, level, *marks])
    return table(rows)


def markdown(results: list[Result], model: str) -> str:
    parts = []
    for split in SPLITS:
        if not (own := [it for it in results if it.split == split]):
            continue
        agents = totals(own)
        parts.append(f"## {split.capitalize()} tasks, with {model}")
        parts += [tasks_table(own, [it.agent for it in agents]), totals_table(agents)]
        parts += [
            f"The tokens of {it.agent} are too low: {it.uncounted} of its requests had no usage."
            for it in agents
            if it.uncounted
        ]
    return "\n\n".join(parts) + "\n"
