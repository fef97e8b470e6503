"""Measure cas and its peers against a mock model, with no network but loopback.

    PEERS_DIR=DIRECTORY CAS_BIN=FILE python3 benches/peers [OPTIONS]

scripts/peers installs the peers and sets both variables. Linux only: this starts
itself again under `unshare -n`.

Each peer keeps one scratch HOME and one small Git project. A discarded warm-up
round absorbs first-run work; the measured rounds then interleave the peers.
Native binaries are started directly, without npm's launcher. A run counts only
if it exits 0 and prints the whole reply; a cut-off reply is listed and run
again. Last, cas is started in a new HOME each round, and timed until the model
has its first request. MB is 10^6 bytes.

The status is 1 if a measurement failed. A missed target does not change it.
"""

import argparse
import dataclasses
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from isolation import isolate
from mock_model import Mock
from peer_table import Peer, peers, search_path
from report import Report, tables
from rounds import benchmark
from scratch import Scratch
from targets import TARGETS, judge


def measure(chosen: list[Peer], root: Path, runs: int) -> Report:
    path = search_path(root)
    present = [peer for peer in chosen if peer.binary.exists()]
    mock, load = Mock(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="run-", dir=root) as base:
        scratches = [Scratch(peer, Path(base, peer.name), mock, path) for peer in present]
        results = benchmark(scratches, runs)
    return Report(
        runs=runs,
        cores=os.cpu_count(),
        load=(load, os.getloadavg()[0]),
        peers=results,
        targets=[judge(target, results) for target in TARGETS],
        skipped=[peer.name for peer in chosen if peer not in present],
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        "benches/peers", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--json", action="store_true", help="JSON on stdout, the tables on stderr")
    parser.add_argument("--runs", type=int, default=7, help="measured rounds (default 7)")
    parser.add_argument("--only", metavar="NAME,NAME", help="these peers alone")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if not (os.environ.get("PEERS_DIR") and os.environ.get("CAS_BIN")):
        parser.error("set PEERS_DIR and CAS_BIN, or run scripts/peers")
    root = Path(os.environ["PEERS_DIR"]).resolve()
    if not root.is_dir():
        parser.error(f"PEERS_DIR {root} is not a directory")
    chosen = peers(root, Path(os.environ["CAS_BIN"]).absolute())
    if args.only:
        names = set(args.only.split(","))
        if unknown := names - {peer.name for peer in chosen}:
            parser.error(f"unknown peers: {', '.join(sorted(unknown))}")
        chosen = [peer for peer in chosen if peer.name in names]

    isolate()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that cleanup runs
    report = measure(chosen, root, args.runs)
    print(tables(report), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(dataclasses.asdict(report), indent=2))
    return int(any(result.errors for result in report.peers.values()))


if __name__ == "__main__":
    sys.exit(main())
