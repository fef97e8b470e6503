"""What cas has to reach, against the peers of the same run."""

from dataclasses import dataclass
from typing import Literal

from rounds import Result


@dataclass(frozen=True)
class Target:
    name: str
    figure: str
    limit: float  # a multiple of the peer's figure, or without a peer the figure itself
    peer: str | None


TARGETS = [
    Target("one-shot", "short_wall_ms", 2.5, "aichat"),
    Target("20,000 chunks", "long_wall_ms", 0.5, "aichat"),
    Target("key echo", "tui_echo_ms", 0.5, "codex"),
    Target("idle memory", "tui_rss_mb", 0.2, "codex"),
    Target("size", "installed_mb", 0.1, "codex"),
    Target("first start, ms", "first_request_ms", 2000, None),
]


@dataclass(frozen=True)
class Verdict:
    target: Target
    value: float | None
    outcome: Literal["met", "missed", "not measured"]


def judge(target: Target, results: dict[str, Result]) -> Verdict:
    def figure(peer: str) -> float | None:
        return results[peer].figures.get(target.figure) if peer in results else None

    own, unit = figure("cas"), figure(target.peer) if target.peer else 1
    if own is None or not unit:
        return Verdict(target, None, "not measured")
    return Verdict(target, own / unit, "met" if own / unit <= target.limit else "missed")
