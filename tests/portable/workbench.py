"""Uses cas as a user would, on any system, with a scripted model.

    python tests/portable/workbench.py target/debug/cas
    python tests/portable/workbench.py --drive Z: --only agent -- wine cas.exe

Each check has a project of its own. They share one `CAS_HOME`, so that plugins are compiled once.
"""

import argparse
import hashlib
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from model import Call, Model, Reply

# The plugin frozen/preview1, whose command prints its last argument.
PACKAGE = Path(__file__).resolve().parents[1] / "fixtures/api-0.1/preview1.wasm"
# Long enough for an emulated debug build to compile a plugin.
PATIENCE_SECONDS = 900
REFUSED = 3
TAG_LENGTH = 8
SECRET = "plain-words-that-no-rule-masks"


class CheckFailedError(Exception):
    pass


class CannotCheckError(Exception):
    """This machine lacks something that the check needs."""


def expect(text: str, *parts: str, without: str | None = None) -> None:
    for part in parts:
        if part not in text:
            raise CheckFailedError(f"{part!r} is not in:\n{text}")
    if without is not None and without in text:
        raise CheckFailedError(f"{without!r} is in:\n{text}")


def expect_equal(found: object, wanted: object) -> None:
    if found != wanted:
        raise CheckFailedError(f"found {found!r} instead of {wanted!r}")


def wait_for(look: Callable[[], str], *parts: str) -> str:
    """Returns what `look` sees, once it has one of `parts`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        seen = look()
        if any(part in seen for part in parts):
            return seen
        time.sleep(0.2)
    raise CheckFailedError(f"none of {parts} appeared in:\n{look()}")


@dataclass(frozen=True)
class Cas:
    """Starts cas in one project. Every `run` is a new process."""

    command: list[str]
    drive: str
    model: Model
    home: Path
    project: Path
    variables: dict[str, str] = field(default_factory=dict)

    def native(self, path: Path) -> str:
        """Returns the path as a user of cas's system would type it."""
        return self.drive + str(path).replace("/", "\\") if self.drive else str(path)

    def environment(self) -> dict[str, str]:
        def is_inherited(name: str) -> bool:
            return not name.upper().startswith("CAS_") and not name.upper().endswith("_PROXY")

        inherited = {name: value for name, value in os.environ.items() if is_inherited(name)}
        homes = {
            "HOME": str(self.home),
            "USERPROFILE": self.native(self.home),
            "CAS_HOME": self.native(self.home / ".cas"),
        }
        return inherited | homes | self.model.environment() | self.variables

    def attempt(self, *arguments: str, stdin: str = "") -> tuple[int, str, str]:
        # Under Wine even a detached process keeps stderr, so a pipe would stay open until it ends.
        with tempfile.TemporaryFile() as errors:
            done = subprocess.run(
                [*self.command, *arguments],
                input=stdin.encode(),
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self.project,
                env=self.environment(),
                timeout=PATIENCE_SECONDS,
            )
            errors.seek(0)
            stdout, stderr = (it.decode(errors="replace") for it in (done.stdout, errors.read()))
        # Few Windows programs accept such a path, so cas must never show one.
        expect(stdout + stderr, without="\\\\?\\")
        return done.returncode, stdout, stderr

    def run(self, *arguments: str, stdin: str = "", exits: int = 0) -> str:
        """Returns stdout after a success, and stderr too after an expected failure."""
        code, stdout, stderr = self.attempt(*arguments, stdin=stdin)
        if code != exits:
            raise CheckFailedError(
                f"cas {shlex.join(arguments)} exited with {code}, not {exits}:\n{stdout}{stderr}"
            )
        return stdout + stderr if exits else stdout

    def script(self, *replies: Reply) -> None:
        self.model.requests.clear()
        self.model.replies.clear()
        self.model.replies.extend(replies)

    def ask(self, message: str, reply: str) -> str:
        self.script(reply)
        return self.run("-p", message)

    def agent(self, *calls: Call) -> list[str]:
        """Has the agent make the calls in one turn, and returns their results."""
        self.script(*calls, "Finished.")
        _, stdout, stderr = self.attempt("-p", "do the task", "--agent", "--autonomy", "run")
        expect(stdout + stderr, "Finished.")
        expect_equal(len(self.model.tool_results()), len(calls))
        return self.model.tool_results()

    def sent(self) -> str:
        """Returns all that the model has been sent since the last script."""
        return json.dumps(self.model.requests, ensure_ascii=False)

    def write(self, name: str, text: str) -> Path:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path.resolve()

    def read(self, name: str) -> str | None:
        path = self.project / name
        return path.read_bytes().decode() if path.exists() else None

    def under_policy(self, rules: str) -> "Cas":
        file = self.write("../policy.toml", f"schema = 1\n{rules}\n")
        return replace(self, variables={"CAS_POLICY": self.native(file)})


def bundled_plugins_load(cas: Cas) -> None:
    cas.run("doctor", "--only", "plugins")
    expect(cas.run("plugin", "list"), "cas/tools", "cas/lua")
    expect(cas.run("route", "create a python script that prints ten primes"), "create code")


def a_document_is_created_edited_undone_and_saved(cas: Cas) -> None:
    first = "# Tea\n\nBoil the water.\n\nWait three minutes. 请慢用。\n"
    expect(cas.ask("write a document about tea", first), "请慢用")
    (tab,) = json.loads(cas.run("ws", "list", "--json"))
    expect(cas.ask("change three to four", first.replace("three", "four")), "four minutes")
    expect(cas.run("ws", "cat", tab["title"]), "four minutes")
    cas.run("-p", "/undo")
    cas.run("ws", "save", tab["title"], "tea.md")
    expect_equal(cas.read("tea.md"), first)
    expect(cas.run("search", "Boil"), tab["title"])


def code_runs_in_the_sandbox_or_is_refused_without_one(cas: Cas) -> str:
    code = "```python\nprint(6 * 7)\n```"
    expect(cas.ask("create a python script that prints the answer", code), "print(6 * 7)")
    _, sandbox, _ = cas.attempt("doctor", "--only", "sandbox")
    status, stdout, stderr = cas.attempt("-p", "run it")
    if status == 0:
        expect(stdout, "42")
        return "it ran"
    expect(stderr, "sandbox", without="42\n")
    expect_equal(status, REFUSED)
    return f"it was refused: {sandbox.splitlines()[0]}"


def an_open_file_keeps_its_line_ends(cas: Cas) -> None:
    file = cas.write("notes/plan.md", "# Plan\r\n\r\nLeave on Monday.\r\n")
    cas.run("ws", "open", "notes/plan.md")
    cas.run("ws", "open", cas.native(file))
    expect_equal(len(json.loads(cas.run("ws", "list", "--json"))), 1)
    cas.ask("/edit leave a day later", "# Plan\n\nLeave on Tuesday.\n")
    cas.run("ws", "save", "plan.md")
    expect_equal(cas.read("notes/plan.md"), "# Plan\r\n\r\nLeave on Tuesday.\r\n")


def a_message_brings_the_file_that_it_names(cas: Cas) -> None:
    cas.write("src/tax.py", "RATE = 19\n")
    cas.ask("what does src/tax.py do?", "It sets a rate.")
    expect(cas.sent(), "RATE = 19")


def the_store_is_backed_up_and_restored(cas: Cas) -> None:
    cas.run("ws", "put", "notes", stdin="before\n")
    cas.run("backup", "copy.redb")
    cas.run("ws", "put", "notes", stdin="after\n")
    cas.run("restore", "copy.redb")
    expect_equal(cas.run("ws", "cat", "notes"), "before\n")


def a_signed_plugin_runs_once_its_key_is_trusted(cas: Cas) -> None:
    shutil.copy(PACKAGE, cas.project / "last.wasm")
    cas.run("plugin", "keygen", "--out", "own.key")
    cas.run("plugin", "sign", "last.wasm", "--key", "own.key")
    install = ("plugin", "install", "--yes", cas.native(cas.project / "last.wasm"))
    cas.run(*install, exits=REFUSED)
    cas.run("plugin", "trust", "frozen", "own.key.pub")
    cas.run(*install)
    expect_equal(cas.run("-p", "/preview1 one two"), "two\n")
    cas.run("plugin", "remove", "frozen/preview1")
    expect(cas.run("plugin", "list"), without="frozen/preview1")


def a_lua_command_runs_and_survives_its_own_error(cas: Cas) -> None:
    handler = 'function(name)\r\n  pcall(error, "caught")\r\n  return "Hello, " .. name\r\nend'
    cas.write("greet.lua", f'cas.command("greet", "Greet someone", {handler})\r\n')
    cas.run("plugin", "install", "greet.lua", "--yes")
    expect_equal(cas.run("-p", "/greet world"), "Hello, world\n")
    cas.run("plugin", "remove", "greet.lua")


def the_agent_finds_and_reads_files(cas: Cas) -> None:
    file = cas.write("src/deep/税.py", "RATE = 19\n")
    cas.write("build/out.py", "RATE = 0\n")
    cas.write(".gitignore", "build/\r\n")
    names, by_whole_path, lines, text = cas.agent(
        Call("glob", {"pattern": "src/**/*.py"}),
        Call("glob", {"pattern": cas.native(cas.project / "src/**/*.py")}),
        Call("grep", {"pattern": "RATE"}),
        Call("read", {"path": cas.native(file)}),
    )
    expect(names, "src/deep/税.py")
    expect(by_whole_path, "src/deep/税.py")
    expect(lines, "src/deep/税.py\n1:RATE = 19", without="RATE = 0")
    expect(text, "RATE = 19")


def the_agent_changes_files_and_undo_restores_them(cas: Cas) -> None:
    before = "one\r\ntwo\r\nthree\r\n"
    cas.write("src/list.txt", before)
    tag = hashlib.sha256(before.encode()).hexdigest()[:TAG_LENGTH]
    cas.agent(
        Call("read", {"path": "src/list.txt"}),
        Call("edit", {"path": "src/list.txt", "tag": tag, "edits": [{"start": 1, "text": "1"}]}),
        Call("replace", {"path": "src/list.txt", "old": "two\nthree", "new": "2\n3"}),
        Call("write", {"path": "new/folder/file.txt", "content": "made\n"}),
    )
    expect_equal(cas.read("src/list.txt"), "1\r\n2\r\n3\r\n")
    expect_equal(cas.read("new/folder/file.txt"), "made\n")
    cas.run("-p", "/undo")
    expect_equal(cas.read("src/list.txt"), before)
    expect_equal((cas.project / "new").exists(), False)
    cas.run("-p", "/redo")
    expect_equal(cas.read("new/folder/file.txt"), "made\n")


def the_agent_works_in_a_path_of_over_260_characters(cas: Cas) -> None:
    name = "/".join(["folder" * 10] * 5) + "/deep.txt"
    *_, text = cas.agent(
        Call("write", {"path": name, "content": "first\n"}),
        Call("replace", {"path": name, "old": "first", "new": "second"}),
        Call("grep", {"pattern": "second"}),
    )
    expect(text, f"{name}\n1:second")
    cas.run("-p", "/undo")
    expect_equal(list(cas.project.iterdir()), [])


def the_agent_stays_in_the_project_and_out_of_secrets(cas: Cas) -> None:
    outside = cas.write("../outside.txt", SECRET)
    cas.write(".env", f"GREETING={SECRET}\n")
    cas.write(".git/HEAD", "ref: refs/heads/main\n")
    results = cas.agent(
        Call("read", {"path": "../outside.txt"}),
        Call("read", {"path": cas.native(outside)}),
        Call("write", {"path": "missing/../../made.txt", "content": "x"}),
        Call("read", {"path": ".env"}),
        Call("grep", {"pattern": "GREETING"}),
        Call("write", {"path": ".git/hooks/pre-commit", "content": "x"}),
        # Windows reads each of these as another name for the same file.
        Call("read", {"path": ".ENV"}),
        Call("read", {"path": ".env."}),
        Call("write", {"path": ".git./hooks/pre-commit", "content": "x"}),
    )
    for result in results[:3]:
        expect(result, "inside the project")
    expect(cas.sent(), without=SECRET)
    expect_equal([cas.read("../made.txt"), cas.read(".git/hooks/pre-commit")], [None, None])


def the_agent_gets_instructions_and_skills(cas: Cas) -> None:
    cas.write("AGENTS.md", "Indent with tabs. See @docs/more.md\r\n")
    cas.write("docs/more.md", "Name things well.\r\n")
    cas.write("src/AGENTS.md", "Keep functions short.\r\n")
    cas.write("src/a.txt", "text\n")
    skill = "---\r\nname: brew\r\ndescription: Makes tea\r\n---\r\nWarm the pot.\r\n"
    cas.write(".claude/skills/brew/SKILL.md", skill)
    cas.agent(Call("read", {"path": "src/a.txt"}), Call("skill", {"name": "brew"}))
    wanted = ("Indent with tabs.", "Name things well.", "Keep functions short.", "Warm the pot.")
    expect(cas.sent(), *wanted)


def a_policy_limits_models_and_folders(cas: Cas) -> None:
    strict = cas.under_policy("[models]\nallow = ['corp-*']")
    strict.run("policy", "check")
    cas.script()
    expect(strict.run("-p", "/chat hello", exits=REFUSED), "policy.toml")
    expect_equal(cas.model.requests, [])

    allowed = cas.write("open/keep", "").parent
    cas.under_policy(f"[ceiling]\nwrite = ['{cas.native(allowed)}']").agent(
        Call("write", {"path": "open/a.txt", "content": "a"}),
        Call("write", {"path": "b.txt", "content": "b"}),
    )
    expect_equal([cas.read("open/a.txt"), cas.read("b.txt")], ["a", None])


@contextmanager
def web_server(folder: Path, may_answer: threading.Event) -> Iterator[str]:
    """Serves the files in a folder, and yields its address. Requests wait for `may_answer`."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            may_answer.wait()
            self.directory = str(folder)
            super().do_GET()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def a_remote_policy_is_fetched_in_the_background(cas: Cas) -> None:
    def sign(rules: str) -> None:
        cas.write("rules.toml", f"schema = 1\r\n{rules}\r\n")
        cas.run("policy", "sign", "rules.toml", "--key", "it.key", "--out", "signed")

    cas.run("plugin", "keygen", "--out", "it.key")
    may_answer = threading.Event()
    with web_server(cas.project, may_answer) as address:
        keys = json.dumps([cas.read("it.key.pub")])
        user = cas.under_policy(
            f"[remote]\nurl = '{address}/signed'\nkeys = {keys}\nrefresh = '1s'"
        )
        sign("models.allow = []")
        may_answer.set()
        user.run("policy", "refresh")

        # The command starts a refresh. It must end, and close its pipes, before the server answers.
        may_answer.clear()
        sign("")
        version = json.loads(cas.read("signed") or "")["policy"]["signed"]
        time.sleep(1)
        expect(user.run("-p", "/chat hello", exits=REFUSED), "rules.toml")
        may_answer.set()
        wait_for(lambda: user.run("policy", "report"), version)
        expect(user.ask("/chat hello", "Welcome."), "Welcome.")


def the_audit_log_shows_a_denial_and_tampering(cas: Cas) -> None:
    cas.under_policy("[models]\nallow = []").run("-p", "/chat hello", exits=REFUSED)
    expect(cas.run("audit", "--denied", "--last", "1"), "scripted")
    cas.run("audit", "verify")
    for file in (cas.home / ".cas").glob("audit.*"):
        shutil.copy(file, cas.project)
    cas.run("audit", "verify", "--from", ".")
    log = cas.project / "audit.jsonl"
    log.write_bytes(log.read_bytes().replace(b"scripted", b"stricter"))
    cas.run("audit", "verify", "--from", ".", exits=1)


def the_backend_serves_and_stops(cas: Cas) -> None:
    log = cas.project.parent / "backend.log"
    with log.open("wb") as output:
        backend = subprocess.Popen(
            [*cas.command, "serve", "--port", "0"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cas.project,
            env=cas.environment(),
        )

    def printed() -> str:
        text = log.read_text(errors="replace")
        if backend.poll() is not None:
            raise CheckFailedError(f"the backend exited with {backend.returncode}:\n{text}")
        return text

    try:
        wait_for(printed, "127.0.0.1")
        expect(cas.run("serve", "status"), "127.0.0.1")
        expect(cas.ask("write a document about rain", "# Rain\n\nIt falls.\n"), "It falls.")
        expect(cas.run("--alone", "ws", "list"), "ain")
        cas.run("serve", "stop")
        expect_equal(backend.wait(PATIENCE_SECONDS), 0)
        cas.run("serve", "status", exits=1)
    finally:
        backend.kill()
        backend.wait()


@contextmanager
def terminal(cas: Cas) -> Iterator[Callable[..., str]]:
    """Opens the workbench in a tmux server of its own, and yields a way to command that server."""
    if not shutil.which("tmux"):
        raise CannotCheckError("tmux is not installed")
    start = ["tmux", "-u", "-f", os.devnull, "-S", str(cas.home / "tmux")]

    def tmux(*arguments: str) -> str:
        words = [*start, *arguments]
        printed = subprocess.check_output(words, cwd=cas.project, env=cas.environment())
        return printed.decode(errors="replace")

    line = f'{shlex.join(cas.command)}; echo "exited with $?"; read -r _'
    tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", line)
    try:
        yield tmux
    finally:
        tmux("kill-server")


def the_terminal_ui_echoes_answers_and_exits(cas: Cas) -> None:
    # Wine 8's console takes escape sequences for text and scrambles the layout, so look for words.
    cas.script("Welcome.")
    with terminal(cas) as tmux:

        def shows(text: str) -> None:
            expect(wait_for(lambda: tmux("capture-pane", "-p"), text, "exited with"), text)

        shows("F1")
        tmux("send-keys", "-l", "hello")
        shows("hello")
        tmux("send-keys", "Enter")
        shows("Welcome")
        expect(cas.sent(), "hello")
        tmux("send-keys", "-l", "/quit")
        tmux("send-keys", "Enter")
        shows("exited with 0")


# A check may return a remark for the report.
CHECKS: list[Callable[[Cas], str | None]] = [
    bundled_plugins_load,
    a_document_is_created_edited_undone_and_saved,
    code_runs_in_the_sandbox_or_is_refused_without_one,
    an_open_file_keeps_its_line_ends,
    a_message_brings_the_file_that_it_names,
    the_store_is_backed_up_and_restored,
    a_signed_plugin_runs_once_its_key_is_trusted,
    a_lua_command_runs_and_survives_its_own_error,
    the_agent_finds_and_reads_files,
    the_agent_changes_files_and_undo_restores_them,
    the_agent_works_in_a_path_of_over_260_characters,
    the_agent_stays_in_the_project_and_out_of_secrets,
    the_agent_gets_instructions_and_skills,
    a_policy_limits_models_and_folders,
    a_remote_policy_is_fetched_in_the_background,
    the_audit_log_shows_a_denial_and_tampering,
    the_backend_serves_and_stops,
    the_terminal_ui_echoes_answers_and_exits,
]


def report(check: Callable[[Cas], str | None], cas: Cas) -> bool:
    """Runs a check and prints its result. Returns false if it failed."""
    start = time.monotonic()
    try:
        result, remark = "ok", check(cas)
    except CannotCheckError as why:
        result, remark = "skipped", str(why)
    except (CheckFailedError, OSError, subprocess.SubprocessError) as why:
        result, remark = "FAILED", str(why)
    print(f"{result:8}{check.__name__} ({time.monotonic() - start:.0f} s)", flush=True)
    if remark:
        print(textwrap.indent(remark, " " * 8), flush=True)
    return result != "FAILED"


def main() -> int:
    parser = argparse.ArgumentParser(description="Uses cas as a user would, on any system.")
    parser.add_argument("--drive", default="", help="the drive that Wine maps to /, such as Z:")
    parser.add_argument("--only", action="append", help="run the checks with this in their name")
    parser.add_argument("command", nargs="+", help="the command that starts cas")
    options = parser.parse_args()
    checks = [it for it in CHECKS if any(part in it.__name__ for part in options.only or [""])]
    if not checks:
        parser.error("no check has such a name")
    # The checks run in other directories.
    command = [os.path.abspath(it) if os.path.isfile(it) else it for it in options.command]

    results = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, Model() as model:
        scratch = Path(name).resolve()
        home = scratch / "home"
        home.mkdir()
        for number, check in enumerate(checks):
            project = scratch / str(number) / "my project"
            project.mkdir(parents=True)
            results.append(report(check, Cas(command, options.drive, model, home, project)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    # A Windows pipe may have an encoding that lacks some of the characters in a report.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(main())
