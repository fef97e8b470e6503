"""The tools, and the capabilities that only a tool has."""

from pathlib import Path

from cas_sdk import Call, Error, project, shell, tool


@tool("echo")
def echo(call: Call) -> str:
    if "refuse" in call.args:
        raise Error("not today", kind="invalid")
    if "mute" in call.args:
        return None
    return f"{call.name} {call.args} {call.room > 0} {call.extras}"


@tool("look")
def look(call: Call) -> str:
    findings = project.search(**call.args)
    assert findings.is_complete
    return repr(findings.files)


@tool("rewrite")
def rewrite(call: Call) -> str:
    path = Path(call.args["path"])
    old = project.read(path)
    project.shown(path, 0, len(old.content))
    if "unseen" not in call.args:
        project.edit(path, old.tag, [project.Splice(0, len(old.content), b"")])
    written = project.write(path, "one two")
    edited = project.edit(path, written, [project.Splice(0, 3, b"1"), project.Splice(7, 7, b"!")])
    assert project.read(path) == project.File(b"1 two!", edited)
    return repr([project.recall(path, old.tag), project.recall(path, "none")])


@tool("sh")
def sh(call: Call) -> str:
    return repr(shell.run(**call.args))
