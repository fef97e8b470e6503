"""What is measured of one peer, once."""

import contextlib
import os
import re
import select
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from isolation import reaped_cpu, tree_memory
from peer_table import Peer
from scratch import Scratch
from terminal import Terminal

SHORT, LONG = 20, 20_000  # chunks in a reply, one word each
TIMEOUT = 180  # seconds for any one run
IDLE = 2  # seconds between the echo and the reading of idle RSS
KEY = "ж".encode()  # the typed character: no UI draws it unprompted

Sample = dict[str, float]


class RunError(Exception):
    """A run that gave no trustworthy number."""


class TruncatedError(RunError):
    """The peer exited 0 without printing the whole reply."""


def version(scratch: Scratch) -> str:
    with (
        scratch.running(scratch.argv(["--version"]), subprocess.PIPE, subprocess.STDOUT) as process,
        contextlib.suppress(subprocess.TimeoutExpired),
    ):
        if match := re.search(rb"\d+\.\d+\.\d+", process.communicate(timeout=TIMEOUT)[0]):
            return match[0].decode()
    return "?"


def installed_mb(peer: Peer) -> float:
    path = peer.installation or peer.binary
    files = [path]
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file() and not file.is_symlink()]
    return sum({stat.st_ino: stat.st_size for stat in map(os.stat, files)}.values()) / 1e6


@dataclass(frozen=True)
class Run:
    started: float  # by time.perf_counter
    wall_ms: float
    cpu_ms: float
    peak_mb: float  # sampled, so a lower bound


def oneshot(scratch: Scratch, chunks: int, sample_rss: bool) -> Run:
    """Send one headless prompt."""
    scratch.mock.expect(chunks)
    out, err, peak, cpu = scratch.base / "stdout", scratch.base / "stderr", 0.0, reaped_cpu()
    with out.open("wb") as stdout, err.open("wb") as stderr:
        start = time.perf_counter()
        argv = scratch.argv(scratch.peer.oneshot)
        with (
            scratch.running(argv, stdout, stderr, new_session=True) as process,
            open(os.pidfd_open(process.pid), "rb") as exited,
        ):
            while True:
                elapsed = time.perf_counter() - start
                if elapsed > TIMEOUT:
                    raise RunError(f"still running after {TIMEOUT} s")
                if select.select([exited], [], [], 0.001 if elapsed < 0.05 else 0.02)[0]:
                    break
                if sample_rss:
                    peak = max(peak, *tree_memory())
            wall = time.perf_counter() - start
    if process.returncode:
        raise RunError(f"exit {process.returncode}: {err.read_text(errors='replace')[-300:]!r}")
    printed = len(re.findall(rb"\bw\d+\b|THEEND", out.read_bytes()))
    if printed < chunks:
        raise TruncatedError(f"printed {printed} of {chunks} words")
    return Run(start, wall * 1e3, (reaped_cpu() - cpu) * 1e3, peak)


def short_reply(scratch: Scratch, _warmup: bool) -> Sample:
    run = oneshot(scratch, SHORT, sample_rss=True)
    return {
        "short_wall_ms": run.wall_ms,
        "short_rss_mb": run.peak_mb,
        "request_bytes": max(request.size for request in scratch.mock.requests),
        "requests": len(scratch.mock.requests),
    }


def long_reply(scratch: Scratch, warmup: bool) -> Sample:
    if warmup:  # slow, and the short reply has warmed the same path
        return {}
    run = oneshot(scratch, LONG, sample_rss=False)
    return {"long_wall_ms": run.wall_ms, "long_cpu_ms": run.cpu_ms}


def first_start(scratch: Scratch, warmup: bool) -> Sample:
    """From a start in a new HOME until the model has the first request."""
    if warmup or not scratch.peer.first_start:
        return {}
    with tempfile.TemporaryDirectory(dir=scratch.base) as base:
        run = oneshot(scratch.anew(Path(base)), SHORT, sample_rss=False)
    return {"first_request_ms": (scratch.mock.requests[0].received - run.started) * 1e3}


def tui(scratch: Scratch, warmup: bool) -> Sample:
    scratch.mock.expect(SHORT)
    with contextlib.closing(Terminal()) as term:
        start, typed = time.perf_counter(), 0.0
        argv = ["setsid", "--ctty", *scratch.argv(scratch.peer.tui)]
        with scratch.running(argv, term.slave, term.slave, stdin=term.slave) as process:
            # Type once the tty is raw, and again every 25 ms: some peers drop early keys.
            while KEY not in term.output:
                now = time.perf_counter()
                if process.poll() is not None or now - start > TIMEOUT:
                    raise RunError(f"no echo; last output {bytes(term.output[-300:])!r}")
                if now - typed > 0.025 and term.is_raw():
                    term.send(KEY)
                    typed = now
                term.poll(0.001)
            echo = time.perf_counter() - start
            term.wait(IDLE)
            rss, _ = tree_memory()
            if process.poll() is not None:
                raise RunError(f"exit {process.returncode} while idle")
            if warmup:  # prove that the echo came from the prompt, not from a dialog
                term.send(b"\r")
                if not term.wait(30, until=lambda: bool(scratch.mock.requests)):
                    raise RunError("Enter after the echo sent nothing to the model")
    return {"tui_echo_ms": echo * 1e3, "tui_rss_mb": rss}
