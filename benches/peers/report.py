"""The results, as tables for people. As JSON, they are the fields of `Report`."""

from dataclasses import dataclass

from rounds import Result
from targets import Verdict

COLUMNS = {
    "short_wall_ms": "1-shot ms",
    "short_rss_mb": "peak MB",
    "request_bytes": "request B",
    "requests": "requests",
    "long_wall_ms": "20k ms",
    "long_cpu_ms": "20k CPU ms",
    "tui_echo_ms": "echo ms",
    "tui_rss_mb": "idle MB",
    "installed_mb": "disk MB",
    "first_request_ms": "first ms",
}


@dataclass(frozen=True)
class Report:
    runs: int
    cores: int | None
    load: tuple[float, float]  # before and after
    peers: dict[str, Result]
    targets: list[Verdict]
    skipped: list[str]


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def peer_row(name: str, result: Result) -> list[str]:
    cells = (f"{result.figures[key]:,.0f}" if key in result.figures else "-" for key in COLUMNS)
    return [name, result.version, *cells]


def target_row(verdict: Verdict) -> list[str]:
    target = verdict.target

    def shown(value: float | None) -> str:
        if value is None:
            return "-"
        return f"{value:.3f} x {target.peer}" if target.peer else f"{value:,.0f}"

    return [target.name, shown(verdict.value), shown(target.limit), verdict.outcome]


def notes(report: Report) -> list[str]:
    before, after = report.load
    load = f"load average {before:.1f} before, {after:.1f} after"
    lines = [f"median of {report.runs}; {report.cores} cores; {load}"]
    lines += [f"{name}: skipped, not installed" for name in report.skipped]
    for name, result in report.peers.items():
        lines += [f"{name}: rerun because it {why}" for why in result.truncated]
        lines += [f"{name}: {kind} failed in {error}" for kind, error in result.errors.items()]
    return lines


def tables(report: Report) -> str:
    peers = [["peer", "version", *COLUMNS.values()]]
    peers += [peer_row(name, result) for name, result in report.peers.items()]
    targets = [["target", "cas", "at most", "result"], *map(target_row, report.targets)]
    return "\n".join([*aligned(peers), "", *aligned(targets), "", *notes(report)])
