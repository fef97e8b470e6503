"""Running each agent on each task."""

import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from agents import Agent
from judge import judge
from llama import ServerError
from proxy import Limits, Provider
from results import Output, Result, result_of
from sandbox import Sandbox
from task import Task
from transcript import one_line, transcript


@dataclass(frozen=True)
class Evaluation:
    peers: Path
    provider: Provider
    limits: Limits
    output: Output

    def run(self, pending: list[tuple[Agent, Task]]) -> None:
        """Save a result for each pair, in order."""
        homes: dict[str, Path] = {}
        with tempfile.TemporaryDirectory(prefix="cas-eval-") as base:
            for number, (agent, task) in enumerate(pending, 1):
                if agent.name not in homes:
                    homes[agent.name] = agent.warm_up(Path(base, agent.name), self.peers)
                with tempfile.TemporaryDirectory(dir=base) as scratch:
                    sandbox = Sandbox(Path(scratch), self.peers)
                    shutil.copytree(
                        homes[agent.name], sandbox.home, symlinks=True, dirs_exist_ok=True
                    )
                    result = self.attempt(agent, task, sandbox)
                progress = f"[{number}/{len(pending)}] {task.name}, {agent.name}"
                print(f"{progress}: {one_line(result)}", file=sys.stderr)

    def attempt(self, agent: Agent, task: Task, sandbox: Sandbox) -> Result:
        sandbox.create_repository(task.files)
        run = agent.run(sandbox, task.prompt, self.provider, self.limits)
        if run.outage:
            raise ServerError(
                f"the model's server failed ({run.outage}).\n"
                "This run was not counted. Repeat the command to continue."
            )
        changes = sandbox.changes()
        verdict = judge(task, sandbox, run.stdout)
        result = result_of(agent, task, run, verdict.ok)
        text = transcript(result, run, changes, verdict)
        self.output.save(self.output.place(agent, task), run, text, result)
        return result
