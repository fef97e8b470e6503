"""A peer with its scratch HOME, project and environment."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from isolation import stop_descendants
from mock_model import Mock
from peer_table import Peer

PROMPT = "Say hello to the benchmark."

Stream = int | IO[bytes]


class Scratch:
    def __init__(self, peer: Peer, base: Path, mock: Mock, search_path: str) -> None:
        self.peer, self.base, self.mock = peer, base, mock
        home, self.work, tmp = base / "home", base / "work", base / "tmp"
        for folder in (home, self.work, tmp):
            folder.mkdir(parents=True)
        self.values = {"URL": mock.url, "WORK": str(self.work), "PROMPT": PROMPT}
        self.env = {
            "HOME": str(home),
            "TMPDIR": str(tmp),
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "PATH": search_path,
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "DO_NOT_TRACK": "1",
            **peer.variables(self.values),
        }
        peer.write_files(home, self.values)
        (self.work / "hello.txt").write_text("hello\n")
        (self.work / "AGENTS.md").write_text("A scratch project.\n")
        subprocess.run(["git", "init", "-q"], cwd=self.work, env=self.env, check=True)

    def anew(self, base: Path) -> "Scratch":
        """The same peer, where it has never run."""
        return Scratch(self.peer, base, self.mock, self.env["PATH"])

    def argv(self, arguments: list[str]) -> list[str]:
        return self.peer.argv(arguments, self.values)

    @contextlib.contextmanager
    def running(
        self,
        argv: list[str],
        stdout: Stream,
        stderr: Stream,
        stdin: Stream = subprocess.DEVNULL,
        new_session: bool = False,
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a process, and afterwards stop it and all that it left behind."""
        process = subprocess.Popen(
            argv,
            cwd=self.work,
            env=self.env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=new_session,
        )
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            stop_descendants()
