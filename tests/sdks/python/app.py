"""The commands for Python's own cases. What a reply cannot show is asserted here."""

import gc
import json
import random
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import agent_tools  # noqa: F401
import probes  # noqa: F401
import session_features  # noqa: F401
from cas_sdk import (
    Error,
    Invocation,
    Items,
    Reply,
    Table,
    command,
    exec,
    files,
    http,
    model,
    state,
    ui,
    workspaces,
)
from roles import Advisor, Channel, Intent, Provider, Runner  # noqa: F401

API = "https://api.test"
SEED_AT_BUILD = random.getstate()


def outcome(action: Callable[[], object]) -> str:
    try:
        return repr(action())
    except Error as error:
        return f"{error.kind} {error.code}"
    except Exception as exception:
        return f"{type(exception).__name__}: {exception}"


@command("blocks")
def blocks(invocation: Invocation) -> Reply:
    assert random.getstate() != SEED_AT_BUILD
    assert datetime.strptime("2020-02-03", "%Y-%m-%d").day == 3
    assert "é".encode("utf-16").decode("utf-16").encode("cp1252") == b"\xe9"
    print("a line with no end", end="")
    return [
        f"{invocation.command}: {invocation.text}: {invocation.input}",
        Table(["Word", "Letters"], ((word, len(word)) for word in invocation.args)),
        Items([1, None]),
    ]


@command("shelve")
def shelve(_: Invocation) -> None:
    tab = workspaces.active()
    assert tab is not None
    workspaces.create("Copy", workspaces.read(tab.id), kind="list")
    workspaces.update(tab.id, "moved")
    kinds = [(tab.title, tab.kind) for tab in workspaces.tabs()]
    assert kinds == [("Notes", "document"), ("Copy", "list")]


@command("remember")
def remember(_: Invocation) -> Reply:
    state.set("runs", str(int(state.get("runs", 0)) + 1))
    state.set("gone", "soon")
    state.remove("gone")
    state.remove("gone")
    return Items(
        [
            (state.keys(), state.get("runs"), state.get("gone")),
            outcome(lambda: state.set("big", "x" * 200)),
            outcome(lambda: state.set("runs", 1)),
            outcome(lambda: state.set("runs", "\ud800"))[:18],
            *AT_BUILD,
        ]
    )


@command("gather")
def gather(_: Invocation) -> Reply:
    assert files.entries("notes") == [files.Entry("a.txt", "file", 3)]
    assert files.read_bytes("notes/a.txt") == "é!".encode()
    files.write_text(Path("notes", "new", "c.txt"), "é")
    assert files.read_bytes("notes/new/c.txt") == "é".encode()
    assert exec.run("cat") == exec.Output(0, "", "")
    return Items(
        [
            files.read_text(Path("notes", "a.txt")),
            files.read_text("notes/a.txt", "ascii", "ignore"),
            outcome(lambda: files.read_bytes("notes/b.txt")),
            exec.run("wc", "-l", Path("a.txt"), input="x", directory=Path("notes")),
            outcome(lambda: exec.run("wc")),
        ]
    )


@command("consult")
def consult(_: Invocation) -> Reply:
    ui.progress("asking", 1, 2)
    answer = model.ask("Say hello", system="Be brief", max_tokens=1 << 40)
    return Items(
        [
            (answer.text, answer.tokens),
            (ui.confirm("Go on?"), ui.confirm("Really?")),
            (ui.choose("Which?", [10, 20]), ui.choose("And now?", ["a"])),
            outcome(lambda: ui.choose("Which?", [])),
            outcome(lambda: ui.progress("back", -1)),
        ]
    )


@command("fetch")
def fetch(_: Invocation) -> Reply:
    # More than the host has handles for, each left in a cycle for the collector.
    for _round in range(4):
        for _request in range(100):
            cycle: list[object] = [http.get(f"{API}/lines", timeout=60)]
            cycle.append(cycle)
        gc.collect()
    with http.get(f"{API}/lines") as closed:
        assert (closed.status, closed.ok, closed.headers) == (200, True, {})
    missing = http.request("delete", f"{API}/a b?é=1#part", headers={"Accept": "text/plain"})
    return Items(
        [
            (missing.status, missing.ok, missing.text()),
            http.post(f"{API}/json", json={"a": 1}).json(),
            http.post(f"{API}/json", body=bytes(3 << 20)).read(),
            list(http.get(f"{API}/lines").lines()),
            outcome(closed.read),
            outcome(lambda: http.post(API, body="a", json="b")),
            outcome(lambda: http.get(f"{API}/unknown")),
            outcome(lambda: http.get(f"{API}/json", timeout=0).read()),
            outcome(lambda: http.get("api.test")),
            outcome(lambda: http.get(API, headers={"a b": "c"})),
            outcome(lambda: http.request("A B", API)),
        ]
    )


@command("fail")
def fail(invocation: Invocation) -> Reply:
    match invocation.text:
        case "with the host's error":
            files.read_bytes("notes/b.txt")
        case "with its own error":
            raise Error("not today", code="closed", kind="unavailable")
        case "in a library":
            json.loads("{")
        case "by being denied":
            http.post("https://other.test", body=bytes(3 << 20))
    return {"not": "a reply"}


AT_BUILD = [
    outcome(state.keys),
    outcome(lambda: http.get(API)),
    outcome(lambda: command("fail")(fail)),
    outcome(lambda: command(fail)),
    outcome(lambda: Error("", kind="odd"))[:10],
]
