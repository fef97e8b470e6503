"""Have coding agents solve small tasks with the same model, and compare them.

    scripts/eval                                    cas and pi, with a small local model
    scripts/eval old=/tmp/cas new=target/debug/cas  two builds of cas
    scripts/eval --base-url URL --model NAME        any OpenAI-compatible provider
    scripts/eval --check                            test the tasks themselves

Each agent gets each task in a new Git repository, in a sandbox that reaches only a
recording proxy. A hidden check then judges the repository and the final reply, even if
the agent was stopped at a limit. The proxy holds the provider's key, from EVAL_API_KEY.

With no --base-url, llama.cpp serves Granite 4.0 350M, or the file that EVAL_GGUF names,
at temperature 0 in a network namespace of its own.

The output folder gets SPLIT/TASK/AGENT/transcript.md for each run. Repeat a command to
continue it: a run is repeated only if its task or its agent's binary has changed.

The status is 1 if the evaluation could not finish. An unsolved task does not change it.
"""

import argparse
import contextlib
import dataclasses
import fnmatch
import os
import re
import signal
import sys
import unittest
from pathlib import Path
from urllib.parse import urlsplit

from agents import Agent, AgentError, cas_agent, pi_agent
from evaluation import Evaluation
from isolation import isolate
from judge import fault
from llama import ServerError, serving
from proxy import Limits, Provider
from results import Output, SettingsError, write_json
from sandbox import SandboxError
from summary import markdown, totals
from task import DEVELOPMENT, FOLDER, SPLITS, Task, TaskError, is_balanced, load_split

LOCAL_CONTEXT, PROVIDER_CONTEXT = 32_768, 128_000
# A small model often repeats itself until it is cut off.
LOCAL_REPLY_TOKENS = 1024


class UsageError(Exception):
    """The command line or the environment is wrong."""


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def arguments() -> argparse.Namespace:
    # scripts/eval looks for some options by their full names.
    parser = argparse.ArgumentParser(
        "scripts/eval",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    def number(name: str, default: int | None, help: str) -> None:
        parser.add_argument(name, type=positive, default=default, metavar="N", help=help)

    add = parser.add_argument
    add("agents", nargs="*", metavar="AGENT", help="cas, pi, or NAME=PATH of a cas binary")
    add("--out", type=Path, default=FOLDER.parents[2] / "target/eval", help="default: target/eval")
    add("--task", action="append", metavar="GLOB", help="only these tasks; can be repeated")
    add("--held-out", action="store_true", help="also run the held-out tasks")
    add("--tasks-from", type=Path, default=FOLDER, metavar="DIR", help="has development/*.toml")
    add("--base-url", metavar="URL", help="the provider's address, such as https://HOST/v1")
    add("--model", metavar="NAME", help="the provider's model")
    add("--key-env", metavar="NAME", help="the variable with the key, instead of EVAL_API_KEY")
    number("--max-requests", 15, "for each run (default: 15)")
    number("--max-seconds", 600, "for each run (default: 600)")
    number("--max-reply-tokens", None, f"default: {LOCAL_REPLY_TOKENS} locally, or else no limit")
    number("--context", None, f"the window (default: {LOCAL_CONTEXT} locally, {PROVIDER_CONTEXT})")
    number("--threads", None, "for llama-server")
    add("--check", action="store_true", help="prove each check fails, then passes when solved")
    add("--self-test", action="store_true", help="test the evaluation with a scripted model")
    return parser.parse_intermixed_args()


def variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise UsageError(f"{name} is not set.")
    return value


def choose_tasks(args: argparse.Namespace) -> list[Task]:
    splits = SPLITS if args.held_out or args.check else [DEVELOPMENT]
    tasks = [task for split in splits for task in load_split(args.tasks_from, split)]
    if not tasks:
        raise UsageError(f"there are no tasks in {args.tasks_from / DEVELOPMENT}.")
    names, chosen = [task.name for task in tasks], set()
    for pattern in args.task or ["*"]:
        if not (matches := fnmatch.filter(names, pattern)):
            raise UsageError(f"no {' or '.join(splits)} task matches {pattern}.")
        chosen.update(matches)
    return [task for task in tasks if task.name in chosen]


def choose_agents(words: list[str], peers: Path, model: str, context: int) -> list[Agent]:
    agents = []
    for word in words or ["cas", "pi"]:
        name, _, path = word.partition("=")
        if word == "pi":
            agent = pi_agent(peers, model, context)
        elif word == "cas" or (path and re.fullmatch(r"\w[\w.-]*", name)):
            binary = Path(path or variable("CAS_BIN")).expanduser().resolve()
            agent = cas_agent(name, binary, model, context)
        else:
            raise UsageError(f"{word} is not an agent. Write cas, pi or NAME=PATH.")
        if not agent.program.is_file():
            hint = "" if word == "pi" else " Run scripts/release, or name a binary as NAME=PATH."
            raise UsageError(f"there is no {agent.program}.{hint}")
        agents.append(agent)
    if len({agent.name for agent in agents}) < len(agents):
        raise UsageError("two agents have the same name.")
    return agents


def choose_provider(args: argparse.Namespace) -> Provider | None:
    """None stands for the local model."""
    if bool(args.base_url) != bool(args.model):
        raise UsageError("--base-url and --model go together.")
    if not args.base_url:
        return None
    url = urlsplit(args.base_url)
    if url.scheme not in ("http", "https") or not url.hostname or url.username:
        raise UsageError("--base-url must be an http or https address, with no user name.")
    key = variable(args.key_env) if args.key_env else os.environ.get("EVAL_API_KEY", "").strip()
    return Provider(args.base_url, key)


def check(tasks: list[Task], peers: Path, whole_set: bool) -> int:
    faults = [f"{task.name}: {found}" for task in tasks if (found := fault(task, peers))]
    if whole_set and not is_balanced(tasks):
        faults.append("A third of the tasks of each kind and level must be held out.")
    print("\n".join(faults) or f"All {len(tasks)} checks fail at first and pass when solved.")
    return int(bool(faults))


def evaluate(args: argparse.Namespace, tasks: list[Task], peers: Path) -> None:
    if provider := choose_provider(args):
        model, context = args.model, args.context or PROVIDER_CONTEXT
        reply_tokens = args.max_reply_tokens
    else:
        isolate()
        gguf = Path(variable("EVAL_GGUF"))
        model, context = gguf.stem, args.context or LOCAL_CONTEXT
        reply_tokens = args.max_reply_tokens or LOCAL_REPLY_TOKENS
    agents = choose_agents(args.agents, peers, model, context)
    limits = Limits(args.max_requests, args.max_seconds, reply_tokens)
    settings = {
        "server": urlsplit(provider.base_url).hostname if provider else "llama.cpp",
        "model": model,
        "context": context,
        "limits": dataclasses.asdict(limits),
    }
    output = Output(args.out, settings)

    # Task by task, so that a change in the machine's load affects all agents alike.
    pairs = [(agent, task) for task in tasks for agent in agents]
    if pending := [pair for pair in pairs if not output.find(*pair)]:
        with contextlib.ExitStack() as stack:
            log = args.out / "llama-server.log"
            provider = provider or stack.enter_context(serving(gguf, context, args.threads, log))
            Evaluation(peers, provider, limits, output).run(pending)

    results = [result for pair in pairs if (result := output.find(*pair))]
    report = markdown(results, model)
    (args.out / "summary.md").write_text(report)
    figures = {
        "settings": settings,
        "programs": {agent.name: agent.digest for agent in agents},
        "totals": [dataclasses.asdict(it) for it in totals(results)],
    }
    write_json(args.out / "summary.json", figures)
    print(report, end="")
    print(f"The transcripts are in {args.out}.", file=sys.stderr)


def main() -> int:
    args = arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that cleanup runs
    try:
        peers = Path(variable("PEERS_DIR")).resolve()
        if args.self_test:
            unittest.main("self_test", argv=["scripts/eval"])  # exits
        tasks = choose_tasks(args)
        if args.check:
            return check(tasks, peers, whole_set=not args.task and args.tasks_from == FOLDER)
        evaluate(args, tasks, peers)
    except (UsageError, TaskError, SettingsError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except (AgentError, SandboxError, ServerError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Repeat the command to continue.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
