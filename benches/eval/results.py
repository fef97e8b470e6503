"""The output folder, which is also what lets an interrupted evaluation continue.

settings.json                     the model and the limits, which all its results share
summary.md, summary.json          the report that was printed last
SPLIT/TASK/AGENT/transcript.md    the conversation, the changes and the verdict
SPLIT/TASK/AGENT/exchanges.jsonl  each request in full, with its reply
SPLIT/TASK/AGENT/result.json      the figures; written last, so it marks a finished run
"""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from agents import Agent, Run
from exchange import Json
from task import Task


class SettingsError(Exception):
    """The output folder has results that cannot be compared with new ones."""


@dataclass(frozen=True)
class Result:
    agent: str
    task: str
    split: str
    kind: str
    level: str
    solved: bool
    requests: int
    uncounted: int  # replies that came without usage, whose tokens are missing below
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    seconds: float
    exit_code: int | None
    limit_reached: str | None
    fingerprint: str


def fingerprint(agent: Agent, task: Task) -> str:
    """Changes when the agent's program or the task does."""
    text = json.dumps([agent.digest, dataclasses.asdict(task)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def result_of(agent: Agent, task: Task, run: Run, solved: bool) -> Result:
    usages = [it.usage for it in run.exchanges if it.usage]
    return Result(
        agent=agent.name,
        task=task.name,
        split=task.split,
        kind=task.kind,
        level=task.level,
        solved=solved,
        requests=len(run.exchanges),
        uncounted=sum(it.status in (200, None) and not it.usage for it in run.exchanges),
        input_tokens=sum(it.input for it in usages),
        cached_tokens=sum(it.cached for it in usages),
        output_tokens=sum(it.output for it in usages),
        seconds=round(run.seconds, 2),
        exit_code=run.exit_code,
        limit_reached=run.limit_reached,
        fingerprint=fingerprint(agent, task),
    )


def write_json(path: Path, value: object) -> None:
    """The file appears only once it is whole."""
    part = path.with_suffix(".part")
    part.write_text(json.dumps(value, indent=2) + "\n")
    part.replace(path)


class Output:
    def __init__(self, folder: Path, settings: Json) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "settings.json"
        if any(folder.glob("*/*/*/result.json")) and path.exists():
            if (earlier := json.loads(path.read_text())) != settings:
                raise SettingsError(
                    f"{folder} has results for other settings: {json.dumps(earlier)}\n"
                    "Use the same settings, or another --out."
                )
        else:
            write_json(path, settings)

    def place(self, agent: Agent, task: Task) -> Path:
        return self.folder / task.split / task.name / agent.name

    def find(self, agent: Agent, task: Task) -> Result | None:
        """An earlier result of this very program on this very task."""
        path = self.place(agent, task) / "result.json"
        if not path.exists():
            return None
        result = Result(**json.loads(path.read_text()))
        return result if result.fingerprint == fingerprint(agent, task) else None

    def save(self, place: Path, run: Run, transcript: str, result: Result) -> None:
        place.mkdir(parents=True, exist_ok=True)
        (place / "result.json").unlink(missing_ok=True)
        (place / "transcript.md").write_text(transcript, errors="replace")
        lines = (json.dumps(dataclasses.asdict(it)) + "\n" for it in run.exchanges)
        (place / "exchanges.jsonl").write_text("".join(lines))
        write_json(place / "result.json", dataclasses.asdict(result))
