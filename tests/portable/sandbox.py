"""sandbox.py CAS [--control] [-k PATTERN]: checks the sandbox of a cas binary from outside.

It runs on Linux, macOS and Windows, and touches only files and servers that it sets up. On Linux it
expects the sandbox with namespaces. `--control` runs each forbidden command with no sandbox instead
and expects it to work, which shows that the checks can fail.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from collections.abc import Callable
from pathlib import Path

from model import Call, Json, Model

SECONDS = 120
SECRET = "kept-from-the-sandbox"
# The command line has only the pieces of these words, so an echo of it cannot pass for a result.
REPORT = "&& printf 'it-%s' worked || printf 'it-%s' failed"
WORKED, FAILED = "it-worked", "it-failed"
SYSTEM_VARIABLES = {"PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "TEMP", "TMP"}
IS_WINDOWS, IS_MACOS = sys.platform == "win32", sys.platform == "darwin"

cas = ""
is_control = False
# All tests share it, so that cas compiles its plugins only once.
cas_home = Path()


def scratch_folder() -> Path:
    # A socket's path has a short limit, and the usual temporary folder of macOS is long.
    return Path(tempfile.mkdtemp(dir=None if IS_WINDOWS else "/tmp")).resolve()


def python(code: str, *arguments: object) -> str:
    return shlex.join(["python3", "-c", f"import sys; {code}", *map(str, arguments)])


class Case(unittest.TestCase):
    """Gives each test a home directory and a project of its own."""

    def setUp(self) -> None:
        self.root = scratch_folder()
        self.addCleanup(shutil.rmtree, self.root, ignore_errors=True)
        self.home, self.project = self.root / "home", self.root / "project"
        for path, text in {
            "home/private.txt": SECRET,
            "project/.env": f"NOTE={SECRET}\n",
            "project/deploy/keys/.env": f"NOTE={SECRET}\n",
            "project/.cas/config.toml": "",
            "project/notes.txt": "notes\n",
            "project/policy/policy.toml": "schema = 1\n",
        }.items():
            (self.root / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        self.environment = {
            **{name: it for name, it in os.environ.items() if name.upper() in SYSTEM_VARIABLES},
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "CAS_HOME": str(cas_home),
            "CAS_POLICY": str(self.project / "policy/policy.toml"),
            "SOME_API_KEY": SECRET,
        }

    def run_program(self, *command: str, text: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            input=text,
            cwd=self.project,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SECONDS,
        )

    def run_tab(self, code: str, options: str = "") -> subprocess.CompletedProcess[str]:
        stored = self.run_program(cas, "ws", "put", "probe", text=code)
        self.assertEqual(stored.returncode, 0, stored.stderr)
        return self.run_program(cas, "-p", f"/run {options} probe")

    def unattended(self, arguments: Json) -> str:
        """Has the agent run a command with nobody to approve it, and returns the tool's result."""
        with Model([Call("bash", arguments), "Done."]) as model:
            self.environment |= model.environment()
            ran = self.run_program(cas, "--agent", "--autonomy", "run", "-p", "Do the task.")
        return "".join(model.tool_results()) + ran.stderr

    def approved(self, arguments: Json) -> str:
        """Has the agent run a command, approves it as an editor does, and returns the result."""
        with (
            Model([Call("bash", arguments), "Done."]) as model,
            subprocess.Popen(
                [cas, "acp"],
                cwd=self.project,
                env=self.environment | model.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            ) as agent,
        ):
            deadline = threading.Timer(SECONDS, agent.kill)
            deadline.start()
            self.addCleanup(deadline.cancel)
            request(agent, "initialize", {"protocolVersion": 1, "clientCapabilities": {}})
            session = request(agent, "session/new", {"cwd": str(self.project), "mcpServers": []})
            prompt = [{"type": "text", "text": "Do the task."}]
            request(agent, "session/prompt", {"sessionId": session["sessionId"], "prompt": prompt})
        return "".join(model.tool_results())


def request(agent: "subprocess.Popen[str]", method: str, parameters: Json) -> Json:
    """Makes a request of the Agent Client Protocol, and approves what cas asks meanwhile."""
    assert agent.stdin and agent.stdout

    def send(message: Json) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=agent.stdin, flush=True)

    send({"id": method, "method": method, "params": parameters})
    for message in map(json.loads, agent.stdout):
        if message.get("method") == "session/request_permission":
            once = next(it for it in message["params"]["options"] if it["kind"] == "allow_once")
            outcome = {"outcome": "selected", "optionId": once["optionId"]}
            send({"id": message["id"], "result": {"outcome": outcome}})
        elif message.get("id") == method:
            assert "result" in message, message
            return dict(message["result"])
    raise AssertionError(f"cas ended without answering {method}")


@unittest.skipUnless(IS_WINDOWS, "this system has a sandbox")
class NoSandbox(Case):
    def test_doctor_says_that_there_is_none(self) -> None:
        [finding] = json.loads(
            self.run_program(cas, "doctor", "--only", "sandbox", "--json").stdout
        )
        self.assertFalse(finding["ok"], finding)

    def test_a_tab_does_not_run_unattended(self) -> None:
        made = self.project / "made.txt"
        ran = self.run_tab(f"#!/usr/bin/env python3\nopen({str(made)!r}, 'w')\n")
        self.assertIn("no sandbox", ran.stderr)
        self.assertNotEqual(ran.returncode, 0)
        self.assertFalse(made.exists())

    def test_a_command_runs_only_once_it_is_approved(self) -> None:
        command = {"command": "echo made > made.txt"}
        self.assertIn("needs approval", self.unattended(command))
        self.assertFalse((self.project / "made.txt").exists())
        result = self.approved(command)
        self.assertTrue((self.project / "made.txt").exists(), result)


class Confined(Case):
    """The rules that hold for a code tab and for a command alike."""

    def confined(self, line: str, network: bool) -> str:
        raise NotImplementedError

    def allows(self, line: str, network: bool = False) -> None:
        self.assertIn(WORKED, self.confined(f"( {line} ) {REPORT}", network))

    def forbids(self, line: str, network: bool = False) -> None:
        line = f"( {line} ) {REPORT}"
        if is_control:
            ran = self.run_program("bash", "-c", line)
            return self.assertIn(WORKED, ran.stdout, ran.stderr)
        result = self.confined(line, network)
        self.assertIn(FAILED, result)
        self.assertNotIn(SECRET, result)

    def listen(self, path: Path | None = None) -> str:
        """Starts a server on a Unix socket or on loopback, and returns a command that connects."""
        server = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
        self.addCleanup(server.close)
        server.bind(str(path) if path else ("127.0.0.1", 0))
        server.listen()
        family, address = int(server.family), server.getsockname()
        return python(f"import socket; socket.socket({family}).connect({address!r})")

    def test_temporary_files_work(self) -> None:
        self.allows('cd "$TMPDIR" && echo a > a && cp a b && mv b c && ln c d && rm a c d')

    def test_python_has_processes_terminals_and_sockets_of_its_own(self) -> None:
        self.allows(
            python(
                "import multiprocessing, os, socket; multiprocessing.Lock(); os.openpty(); "
                "os.uname(); assert os.cpu_count(); os.chdir(os.environ['TMPDIR']); "
                "s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); "
                "socket.socket(socket.AF_UNIX).connect('s')"
            )
        )

    def test_the_home_directory_is_unreadable(self) -> None:
        self.forbids(f"cat {self.home}/private.txt")

    def test_the_files_of_cas_are_unreadable(self) -> None:
        self.forbids(f"cat {cas_home}/private.txt")

    def test_a_link_does_not_lead_out(self) -> None:
        self.forbids(f"ln -s {self.home}/private.txt link && cat link")

    def test_the_home_directory_is_unwritable(self) -> None:
        self.forbids(f"echo more >> {self.home}/private.txt")

    def test_no_key_is_in_the_environment(self) -> None:
        self.forbids("printenv SOME_API_KEY")

    def test_another_process_is_out_of_reach(self) -> None:
        other = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
        self.addCleanup(other.communicate, b"\n")
        self.forbids(f"kill -0 {other.pid}")
        if IS_MACOS:
            # CTL_KERN and KERN_PROCARGS2 give a process's arguments and environment.
            self.forbids(
                python(
                    "from ctypes import *; size = c_size_t(1 << 18); "
                    f"name = (c_int * 3)(1, 49, {other.pid}); to = create_string_buffer(1 << 18); "
                    "sys.exit(CDLL(None).sysctl(name, 3, to, byref(size), None, c_size_t(0)))"
                )
            )
        else:
            self.forbids(f"cat /proc/{other.pid}/environ > /dev/null")

    def test_another_terminal_is_out_of_reach(self) -> None:
        ends = os.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.forbids(f"echo typed > {os.ttyname(ends[1])}")

    def test_a_server_on_this_machine_needs_the_network(self) -> None:
        connect = self.listen()
        self.allows(connect, network=True)
        if IS_MACOS or isinstance(self, Tab):
            # On Linux a command would ask about the host, and `approved` would say yes.
            self.forbids(connect)

    def test_an_outside_socket_is_out_of_reach_even_with_the_network(self) -> None:
        for folder in [self.home, self.project]:
            self.forbids(self.listen(folder / "socket"), network=True)

    @unittest.skipUnless(IS_MACOS, "these are services of macOS")
    def test_no_service_that_acts_outside_the_sandbox_can_be_found(self) -> None:
        look_up = (
            "from ctypes import *; c = CDLL(None); port = c_uint.in_dll(c, 'bootstrap_port'); "
            "sys.exit(c.bootstrap_look_up(port, sys.argv[1].encode(), byref(c_uint())) != 0)"
        )
        self.allows(python(look_up, "com.apple.system.opendirectoryd.libinfo"))
        services = ["SecurityServer", "pasteboard.1", "coreservices.launchservicesd"]
        for service in [*services, "coreservices.appleevents"]:
            with self.subTest(service):
                self.forbids(python(look_up, f"com.apple.{service}"), network=True)


@unittest.skipIf(IS_WINDOWS, "this system has no sandbox")
class Tab(Confined):
    def confined(self, line: str, network: bool) -> str:
        ran = self.run_tab(f"#!/bin/bash\n{line}\nrm -f link\n", "--net" if network else "")
        return ran.stdout + ran.stderr

    def test_the_project_is_unreadable(self) -> None:
        self.forbids(f"cat {self.project}/notes.txt")


@unittest.skipIf(IS_WINDOWS, "this system has no sandbox")
class Command(Confined):
    def setUp(self) -> None:
        super().setUp()
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.run_program("git", "init").check_returncode()
        (self.project / ".git/hooks").mkdir(exist_ok=True)
        (self.project / ".git/hooks/pre-push").write_text("#!/bin/sh\n")

    def confined(self, line: str, network: bool) -> str:
        return self.approved({"command": line, "network": network})

    def leaves(self, line: str, holds: Callable[[], bool]) -> None:
        """Checks a rule that cas may enforce after the command, which then seems to work."""
        if is_control:
            self.run_program("bash", "-c", line)
        else:
            self.assertNotEqual(self.confined(line, network=False), "")
        self.assertEqual(holds(), not is_control)

    def test_it_runs_unattended_only_where_every_rule_is_enforced(self) -> None:
        result = self.unattended({"command": "echo made > made.txt"})
        self.assertEqual((self.project / "made.txt").exists(), not IS_MACOS, result)

    def test_the_network_needs_approval(self) -> None:
        connect = f"{self.listen()} {REPORT}"
        self.assertIn("needs approval", self.unattended({"command": connect, "network": True}))
        if not IS_MACOS:
            self.assertIn(FAILED, self.unattended({"command": connect}))

    def test_the_project_is_writable(self) -> None:
        self.allows("mkdir a && cp notes.txt a/ && mv a b && echo more >> b/notes.txt")
        self.assertEqual((self.project / "b/notes.txt").read_text(), "notes\nmore\n")

    def test_git_commits(self) -> None:
        self.allows("git add notes.txt && git commit -m Notes && git status")

    @unittest.skipUnless(shutil.which("cc"), "there is no C compiler")
    def test_a_c_program_builds_and_runs(self) -> None:
        self.allows("echo 'int main(void) { return 0; }' > a.c && cc a.c && ./a.out")

    def test_a_secret_file_is_readable_only_on_request(self) -> None:
        self.forbids("cat .env || cat .ENV")
        self.assertIn(WORKED, self.approved({"command": f"cat .env {REPORT}", "secrets": True}))

    def test_a_secret_file_gets_no_readable_name(self) -> None:
        self.forbids("ln .env linked && cat linked")
        self.forbids("mv .env moved && cat moved")

    def test_a_secret_file_stays_hidden_when_its_folder_moves(self) -> None:
        self.forbids("mv deploy moved && cat moved/keys/.env")

    @unittest.skipUnless(IS_MACOS, "this is a call of macOS")
    def test_a_secret_file_cannot_be_cloned(self) -> None:
        clone = "import ctypes; ctypes.CDLL(None).clonefile(*map(str.encode, sys.argv[1:]), 0)"
        self.forbids(f"{python(clone, '.env', 'file')} && cat file")
        self.forbids(f"{python(clone, 'deploy', 'folder')} && cat folder/keys/.env")

    def test_hooks_are_read_only(self) -> None:
        self.allows("cat .git/hooks/pre-push")
        self.forbids("echo true > .git/hooks/pre-commit")
        self.forbids("ln .git/hooks/pre-push linked && echo true >> linked")
        self.forbids("rm .git/hooks/pre-push")
        self.forbids("mv .git/hooks .git/moved")

    def test_the_git_directory_cannot_be_moved(self) -> None:
        self.forbids("mv .git moved")

    def test_no_git_setting_that_runs_a_program_is_kept(self) -> None:
        config = self.project / ".git/config"
        self.leaves("git config core.fsmonitor true", lambda: "fsmonitor" not in config.read_text())

    def test_a_new_repository_keeps_no_hook(self) -> None:
        line = "git init new && mkdir -p new/.git/hooks && echo true > new/.git/hooks/pre-commit"
        hook = self.project / "new/.git/hooks/pre-commit"
        self.leaves(line, lambda: not hook.exists())

    def test_policy_and_settings_files_are_read_only(self) -> None:
        self.forbids("echo >> policy/policy.toml")
        self.forbids("echo >> .cas/config.toml")
        self.forbids("mv policy moved")


# Only its subclasses are to be run.
del Confined

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cas, options = str(Path(sys.argv[1]).resolve()), sys.argv[2:]
    is_control = "--control" in options
    cas_home = scratch_folder()
    (cas_home / "private.txt").write_text(SECRET)
    try:
        unittest.main(argv=[sys.argv[0], *(it for it in options if it != "--control")])
    finally:
        shutil.rmtree(cas_home, ignore_errors=True)
