"""The tools, and the capabilities that only a tool has."""

from pathlib import Path

from cas_sdk import Call, Error, Image, Output, project, shell, tool
from spelling import caught, compact, words


@tool("echo")
def echo(call: Call) -> str | Output:
    if "refuse" in call.args:
        raise Error("not today", kind="invalid")
    if "mute" in call.args:
        return None
    if "data" in call.args:
        return Output(images=[Image("image/gif", b"GIF89a")], data=call.args["data"])
    if "picture" in call.args:
        return Output("a dot", [Image("image/gif", b"GIF89a")], summary="drew a dot")
    if "summary" in call.args:
        return Output("for the model", summary=call.args["summary"])
    return words(call.name, compact(call.args), call.room > 0)


@tool("look")
def look(call: Call) -> str:
    findings = project.search(**call.args)
    assert findings.is_complete
    return repr(findings.files)


@tool("survey")
def survey(_: Call) -> str:
    folder, missing = project.locate("src"), project.locate("none")
    assert folder is not None and folder.target.endswith("/src")
    return repr([folder.is_folder, missing, project.search("a").skipped])


@tool("rewrite")
def rewrite(call: Call) -> str:
    path = Path(call.args["path"])
    old = project.read(path)
    project.shown(path, 0, len(old.content))
    if "unseen" not in call.args:
        project.edit(path, old.tag, [project.Splice(0, len(old.content), b"")])
    written = project.write(path, "one two")
    splices = [project.Splice(0, 3, "é".encode()), project.Splice(7, 7, b"!")]
    edited = project.edit(path, written, splices)
    now = project.read(path)
    recalled = project.recall(path, old.tag), project.recall(path, "none")
    stale = caught(lambda: project.edit(path, written, [project.Splice(0, 1, b"")]))
    return words(now.content, now.tag == edited, *recalled, stale, between="|")


@tool("sh")
def sh(call: Call) -> str:
    outcome = shell.run(**call.args)
    return f"{outcome.status}|{outcome.output}"
