"""Confining an agent, and the code that it wrote, with bubblewrap.

A command sees the system's programs, the peers and a scratch home directory, which holds the
project. It cannot see the tasks, the user's files, other processes or any network but a loopback
of its own. The paths inside are the same in every run, so the prompts are too.
"""

import contextlib
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from peer_table import search_path

HOME = Path("/home/dev")
MODEL_PORT = 18080
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}/v1"
SCRIPT_SECONDS = 60
USER_ID = 64000  # of the user in the sandbox; in a range that distributions leave unused

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
ETC = {
    "passwd": f"dev:x:{USER_ID}:{USER_ID}:Dev:{HOME}:/bin/bash\n",
    "group": f"dev:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost\n",
}
GIT_CONFIG = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"

# A socket stays in the network namespace where it was made. So the proxy can accept the agent's
# connections on this one, and still make its own connections from outside.
LISTEN_THEN_EXEC = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as parent:
    with socket.create_server(("127.0.0.1", {MODEL_PORT})) as listener:
        socket.send_fds(parent, [b"."], [listener.fileno()])
os.execv(sys.argv[2], sys.argv[2:])
"""


class SandboxError(Exception):
    """The sandbox could not be set up."""


@dataclass(frozen=True)
class Outcome:
    ok: bool
    output: str


def parents(path: Path) -> list[str]:
    """Arguments that create the directories above `path`, so that any user can enter them."""
    return [word for parent in path.parents[-2::-1] for word in ("--dir", str(parent))]


class Sandbox:
    def __init__(self, base: Path, peers: Path, project: str = "project") -> None:
        """`base` is an empty directory, and `peers` is where the peers are installed."""
        self.base, self.peers = base, peers
        self.home = base / "home"
        self.project = self.home / project
        self.project.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        for name, content in ETC.items():
            (base / name).write_text(content)

    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(HOME),
            "USER": "dev",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "PATH": f"{self.peers}/python/bin:{search_path(self.peers)}",
            "DO_NOT_TRACK": "1",
        }

    def bubblewrap(self, readable: Sequence[tuple[Path, Path]] = ()) -> list[str]:
        """The start of a command line. `readable` has pairs of a path outside and one inside."""
        argv = [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--new-session"]
        argv += [f"--unshare-{name}" for name in ("ipc", "net", "pid", "uts")]
        argv += ["--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"]
        for path in ("/tmp", "/dev/shm"):
            argv += ["--perms", "1777", "--tmpfs", path]
        for path in SYSTEM:
            if os.path.islink(path) and not path.startswith("/etc"):
                argv += ["--symlink", os.readlink(path), path]
            else:
                argv += [*parents(Path(path)), "--ro-bind-try", path, path]
        argv += [*parents(HOME), "--bind", str(self.home), str(HOME)]
        etc = [(self.base / name, Path("/etc", name)) for name in ETC]
        for outside, inside in [*etc, (self.peers, self.peers), *readable]:
            argv += [*parents(inside), "--ro-bind", str(outside), str(inside)]
        argv += ["--chdir", str(HOME / self.project.name)]
        if os.geteuid() != 0:
            return [*argv, "--unshare-user", "--uid", str(USER_ID), "--gid", str(USER_ID), "--"]
        # Root keeps its rights over /proc in a user namespace, so it really becomes another user.
        # For root, bubblewrap also covers parts of /proc, and then a sandbox inside this one could
        # not mount its own. So /proc is mounted again.
        for owned in [self.home, *self.home.rglob("*")]:
            os.lchown(owned, USER_ID, USER_ID)
        become = [f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups", "--inh-caps=-all"]
        return [*argv, "--", "unshare", "--mount-proc", "setpriv", *become]

    def require_nesting(self) -> None:
        """Without a sandbox of its own, cas asks before each command, and would lose unfairly."""
        nested = self.bash("unshare --map-current-user --pid --fork --mount-proc true")
        if not nested.ok:
            raise SandboxError(f"this system allows no nested sandbox: {nested.output.strip()}")

    def bash(self, script: str, stdin: str = "") -> Outcome:
        """Run a script in the project. It stops at the first command that fails."""
        argv = [*self.bubblewrap(), "bash", "-e", "-o", "pipefail", "-c", script]
        try:
            done = subprocess.run(
                argv,
                env=self.environment(),
                input=stdin.encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=SCRIPT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Outcome(False, f"still running after {SCRIPT_SECONDS} s")
        return Outcome(done.returncode == 0, done.stdout.decode(errors="replace"))

    def create_repository(self, files: dict[str, str]) -> None:
        """Commit `files` in the project."""
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
            path.chmod(0o755 if content.startswith("#!") else 0o644)
        created = self.bash(
            "export GIT_{AUTHOR,COMMITTER}_DATE=2025-01-01T12:00:00Z\n"
            "git init -q; git add -A; git commit -q --allow-empty -m 'Initial commit'"
        )
        if not created.ok:
            raise SandboxError(
                f"could not create a repository in the sandbox: {created.output.strip()}\n"
                "The evaluation needs user namespaces, and Git in /usr."
            )

    def changes(self) -> str:
        """A diff from the first commit to the project as it is, with new files."""
        return self.bash(
            "export GIT_INDEX_FILE=/tmp/index; git add -A\n"
            'git diff --cached "$(git rev-list --max-parents=0 HEAD)" -- ":!*.pyc"'
        ).output

    @contextlib.contextmanager
    def running(
        self,
        argv: list[str],
        variables: dict[str, str],
        readable: Sequence[tuple[Path, Path]],
        stdout: IO[bytes],
        stderr: IO[bytes],
    ) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket]]:
        """Start a program, with a socket that listens at its MODEL_URL.

        Afterwards, stop the program and all that it started.
        """
        ours, theirs = socket.socketpair()
        launcher = ["python3", "-I", "-S", "-c", LISTEN_THEN_EXEC, str(theirs.fileno())]
        with theirs:
            process = subprocess.Popen(
                [*self.bubblewrap(readable), *launcher, *argv],
                env=self.environment() | variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
            )
        try:
            with ours:
                descriptors = socket.recv_fds(ours, 1, 1)[1]
            if not descriptors:
                said = Path(stderr.name).read_text(errors="replace").strip()
                raise SandboxError(f"could not start {argv[0]} in the sandbox: {said}")
            with socket.socket(fileno=descriptors[0]) as listener:
                yield process, listener
        finally:
            process.kill()
            process.wait()
