"""Repeating the measurements, with the peers interleaved."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import measurements
from measurements import RunError, Sample, TruncatedError
from scratch import Scratch

ATTEMPTS = 6  # for a run whose reply comes out cut off

Measure = Callable[[Scratch, bool], Sample]

# First starts come last, so that their compiling and writing disturb no other figure.
PHASES: dict[str, list[Measure]] = {
    "warm": [measurements.short_reply, measurements.long_reply, measurements.tui],
    "first start": [measurements.first_start],
}


@dataclass
class Result:
    version: str
    figures: Sample  # the size, and the median of each sample that every round gave
    samples: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # by measurement
    truncated: list[str] = field(default_factory=list)


def attempt(measure: Measure, scratch: Scratch, warmup: bool, truncated: list[str]) -> Sample:
    for _ in range(ATTEMPTS - 1):
        try:
            return measure(scratch, warmup)
        except TruncatedError as error:
            truncated.append(str(error))
    return measure(scratch, warmup)


def record(measure: Measure, scratch: Scratch, number: int, result: Result) -> None:
    """Round 0 is the warm-up. A measurement that has failed is not tried again."""
    if measure.__name__ in result.errors:
        return
    try:
        sample = attempt(measure, scratch, number == 0, result.truncated)
    except RunError as error:
        result.errors[measure.__name__] = f"round {number}: {error}"
        return
    if number:
        for key, value in sample.items():
            result.samples.setdefault(key, []).append(round(value, 1))


def benchmark(scratches: list[Scratch], runs: int) -> dict[str, Result]:
    results = {
        scratch.peer.name: Result(
            measurements.version(scratch),
            {"installed_mb": round(measurements.installed_mb(scratch.peer), 1)},
        )
        for scratch in scratches
    }
    for phase, measures in PHASES.items():
        for number in range(runs + 1):
            if number:
                print(f"{phase}: round {number}/{runs}", file=sys.stderr, flush=True)
            for measure in measures:
                for scratch in scratches:
                    record(measure, scratch, number, results[scratch.peer.name])
    for result in results.values():
        for key, values in result.samples.items():
            if len(values) == runs:
                result.figures[key] = statistics.median(values)
    return results
