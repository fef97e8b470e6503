"""Keeps a language server running, and gives the model its diagnostics for each changed file.

To try it, copy this folder's files over a project from `cas plugin new NAME --lang python`, and
install the server with `pip install ruff`. For another server, change the three constants below and
`process` in plugin.toml.
"""

import json
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from cas_sdk import Error, Verdict, events, hook, process, project

PROGRAM = "ruff"
ARGUMENTS = ["server"]
LANGUAGES = {"py": "python", "pyi": "python"}

WAIT_SECONDS = 10
MOST_LINES = 20

unread = bytearray()
"""The server's output that is not yet a whole message."""
versions: dict[str, int] = {}
"""The version of each file that is open in the server."""


@hook(events.ToolResult)
def check_changed_files(event: events.ToolResult) -> Verdict | None:
    changed = (path for path in event.changed if extension(path) in LANGUAGES)
    # A call may also have deleted a file, or changed a secret one, which has no target.
    paths = [path for path in changed if (place := project.locate(path)) and place.target]
    if not paths:
        return None
    try:
        if process.start(PROGRAM, *ARGUMENTS):
            initialise(event.project)
        lines = [line for path in paths for line in diagnose(event.project, path)]
    except Error as error:
        # The next change starts the server afresh.
        process.stop(PROGRAM)
        return Verdict(notice=f"{PROGRAM} gave no diagnostics: {error.message}")
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"There are {len(lines) - MOST_LINES} more."]
    return Verdict(context="\n".join([f"{PROGRAM} reports:", *lines])) if lines else None


def extension(path: str) -> str:
    return path.rpartition(".")[2]


def initialise(root: str) -> None:
    unread.clear()
    versions.clear()
    folder = {"uri": f"file://{quote(root)}", "name": "project"}
    params = {"rootUri": folder["uri"], "workspaceFolders": [folder], "capabilities": {}}
    send(id=1, method="initialize", params={"processId": None, **params})
    next(message for message in messages() if message.get("id") == 1)
    send(method="initialized", params={})


def diagnose(root: str, path: str) -> list[str]:
    """Sends the file's text to the server, and returns a line for each thing that it finds."""
    text = project.read(path).content.decode(errors="replace")
    uri = f"file://{quote(f'{root}/{path}')}"
    version = versions[uri] = versions.get(uri, 0) + 1
    document = {"uri": uri, "version": version}
    if version == 1:
        document |= {"languageId": LANGUAGES[extension(path)], "text": text}
        send(method="textDocument/didOpen", params={"textDocument": document})
    else:
        change = {"textDocument": document, "contentChanges": [{"text": text}]}
        send(method="textDocument/didChange", params=change)
    reports = (
        it["params"] for it in messages() if it.get("method") == "textDocument/publishDiagnostics"
    )
    report = next(
        it
        for it in reports
        if unquote(it["uri"]) == unquote(uri) and it.get("version") in (None, version)
    )
    return [
        f"{path}:{it['range']['start']['line'] + 1}: {it['message']}"
        for it in report["diagnostics"]
    ]


def send(**message: object) -> None:
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    process.write(PROGRAM, b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def messages() -> Iterator[dict[str, Any]]:
    """Yields the server's messages as they come, and raises `Error` when the time is up."""
    deadline = time.monotonic() + WAIT_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        header = re.search(rb"(?is)content-length: *(\d+).*?\r\n\r\n", unread)
        if header and len(unread) >= (end := header.end() + int(header[1])):
            body = unread[header.end() : end]
            del unread[:end]
            yield json.loads(body)
        else:
            unread.extend(process.read(PROGRAM, left))
    raise Error(f"it did not answer in {WAIT_SECONDS} seconds", kind="unavailable")
