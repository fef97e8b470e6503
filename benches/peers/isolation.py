"""Keeping the peers off the network, and keeping track of every process that they start."""

import contextlib
import ctypes
import fcntl
import os
import re
import resource
import signal
import socket
import struct
import sys
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_SET_CHILD_SUBREAPER = 36
PF_FORKNOEXEC = 0x40


def isolate() -> None:
    """Return only inside a new network namespace that has nothing but loopback."""
    current = os.readlink("/proc/self/ns/net")
    if os.environ.setdefault("PEERS_OUTER_NETNS", current) == current:
        flags = "-n" if os.geteuid() == 0 else "-rn"
        os.execvp("unshare", ["unshare", flags, sys.executable, *sys.argv])
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"refusing to run: this namespace has {interfaces}, not just lo")
    with socket.socket() as sock:
        fcntl.ioctl(sock, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # Adopt orphans, so that a peer's daemons are measured and stopped with it.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("cannot become a subreaper")


def descendants(pid: str = "self") -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{task}/children") as file:
                for child in file.read().split():
                    found += [int(child), *descendants(child)]
    return found


def stop_descendants() -> None:
    while pids := descendants():
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.wait()


def tree_memory() -> tuple[float, float]:
    """The descendants' summed RSS now, and the highest peak of any one of them, in MB."""
    total = peak = 0
    for pid in set(descendants()):
        with contextlib.suppress(OSError):
            flags = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[6])
            if flags & PF_FORKNOEXEC:  # its pages are still its parent's
                continue
            status = Path(f"/proc/{pid}/status").read_bytes()
            kb = dict(re.findall(rb"Vm(RSS|HWM):\s+(\d+)", status))
            total += int(kb.get(b"RSS", 0))
            peak = max(peak, int(kb.get(b"HWM", 0)))
    return total * 1024 / 1e6, peak * 1024 / 1e6


def reaped_cpu() -> float:
    """The seconds of CPU used by the descendants that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
