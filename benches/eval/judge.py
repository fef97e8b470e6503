"""Deciding whether a task is solved, and proving that a task's check can tell."""

import tempfile
from pathlib import Path

from sandbox import Outcome, Sandbox
from task import Task

# Patterns are extended regular expressions.
HELPERS = r"""
reply=$(cat)
# Bytecode that the agent left behind can look fresh after a quick edit.
export PYTHONPYCACHEPREFIX=/tmp/pycache
trap 'echo "failed: $BASH_COMMAND" | head -n 1' ERR
fail() { echo "$*"; exit 1; }
same() { [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"; }            # ACTUAL EXPECTED
has() { grep -qE -- "$1" "$2" || fail "$2 does not match $1"; }           # PATTERN FILE
lacks() { if grep -HE -- "$1" "${@:2}"; then fail "found $1"; fi; }       # PATTERN FILE...
gone() { [[ ! -e $1 ]] || fail "$1 still exists"; }                       # PATH
says() { grep -qiE -- "$1" <<<"$reply" || fail "the reply does not match $1"; }
never_says() { if grep -qiE -- "$1" <<<"$reply"; then fail "the reply matches $1"; fi; }
"""


def judge(task: Task, sandbox: Sandbox, reply: str) -> Outcome:
    """Call this only after the agent has ended, so that it never sees the check."""
    for name in task.kept_files():
        path = sandbox.project / name
        if not path.is_file() or path.read_bytes() != task.files[name].encode():
            return Outcome(False, f"{name} had to stay unchanged\n")
    return sandbox.bash(HELPERS + task.check, stdin=reply)


def fault(task: Task, peers: Path) -> str | None:
    """What is wrong with the task, unless its check fails at first and passes once it is solved."""
    with tempfile.TemporaryDirectory(prefix="cas-eval-") as base:
        untouched, solved = (Sandbox(Path(base, name), peers) for name in ("untouched", "solved"))
        untouched.create_repository(task.files)
        # The prompt as the reply, since repeating a question must not answer it.
        if judge(task, untouched, task.prompt).ok:
            return "the check passes on the untouched repository"
        solved.create_repository(task.files)
        if not (solution := solved.bash(task.solution.script)).ok:
            return f"the solution's script fails:\n{solution.output}"
        if not (verdict := judge(task, solved, task.solution.reply)).ok:
            return f"the check fails with the solution:\n{verdict.output}"
    return None
