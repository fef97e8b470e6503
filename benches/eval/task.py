"""A task, and the TOML file that defines it.

    kind      one of KINDS
    level     "easy" or "hard"
    prompt    what the developer types
    keep      files that must not change, such as the tests to be passed (optional)
    check     Bash that succeeds if the task is solved; judge.py lists the helpers that it can use
    files     a table of the repository's files by path; one that starts with #! is executable
    solution  a table with `script`, Bash that solves the task, or `reply`, a correct final reply

A question's files must all stay unchanged. An agent gets only the prompt and the files.
"""

import dataclasses
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent / "tasks"
DEVELOPMENT, HELD_OUT = SPLITS = ("development", "held-out")
LEVELS = ("easy", "hard")
KINDS = (
    "add-function",
    "change-config",
    "create-file",
    "delete-or-move",
    "find-then-edit",
    "fix-bug",
    "pass-test",
    "question",
    "rename",
)


class TaskError(Exception):
    """A task's file is not valid."""


@dataclass(frozen=True)
class Solution:
    script: str = ""
    reply: str = ""


@dataclass(frozen=True)
class Task:
    name: str
    split: str
    kind: str
    level: str
    prompt: str
    check: str
    files: dict[str, str]
    solution: Solution
    keep: list[str] = dataclasses.field(default_factory=list)

    def kept_files(self) -> list[str]:
        return list(self.files) if self.kind == "question" else self.keep


def load(path: Path) -> Task:
    try:
        fields = tomllib.loads(path.read_text())
        solution = Solution(**fields.pop("solution", {}))
        task = Task(name=path.stem, split=path.parent.name, solution=solution, **fields)
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise TaskError(f"{path}: {error}") from error
    if task.kind not in KINDS or task.level not in LEVELS:
        raise TaskError(f"{path}: kind must be one of {KINDS}, and level one of {LEVELS}")
    for name, content in task.files.items():
        if not isinstance(content, str):
            raise TaskError(f"{path}: files.{name} is not text. Put the whole path in quotes.")
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise TaskError(f"{path}: {name} is outside the repository")
    if missing := set(task.keep) - set(task.files):
        raise TaskError(f"{path}: keep names {sorted(missing)}, which files does not have")
    return task


def load_split(folder: Path, split: str) -> list[Task]:
    return [load(path) for path in sorted((folder / split).glob("*.toml"))]


def is_balanced(tasks: list[Task]) -> bool:
    """Whether exactly a third of the tasks of each kind and level is held out."""
    everything = Counter((task.kind, task.level) for task in tasks)
    held_out = Counter((task.kind, task.level) for task in tasks if task.split == HELD_OUT)
    return all(count == 3 * held_out[group] for group, count in everything.items())
