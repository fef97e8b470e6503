"""The commands of the shared cases."""

from dataclasses import replace

from cas_sdk import (
    Error,
    Invocation,
    Items,
    Reply,
    ShowTab,
    Table,
    Task,
    command,
    contents,
    conversation,
    exec,
    files,
    fixed_commands,
    form,
    handoff,
    history,
    http,
    inbox,
    jobs,
    model,
    notifications,
    process,
    project,
    providers,
    screen,
    settings,
    state,
    subagent,
    timers,
    ui,
    websocket,
    workspaces,
    zone,
)
from spelling import caught, compact, words
from wit_world.imports import provider_types

PAGE = "https://api.test/page"
FIXED = 'cat - "$NOTE"; printf err >&2; exit 3'
JOB = 'printf ready; read -r word; printf "got $word"; exit 3'
PARAMETERS = '{"a": {"c": [3], "d": null}, "e": {"f": 4}}'


@command("Two Words")
def two_words(it: Invocation) -> Reply:
    return words(it.command, it.text, *it.args, it.input, between="|")


@command("*")
def discovered(it: Invocation) -> Reply:
    return f"{it.command}: {it.text}"


@command("probe")
def probe(invocation: Invocation) -> Reply:
    match invocation.args:
        # Replies
        case ["nothing"]:
            pass
        case ["table"]:
            return Table(["Name", "Size"], {"é": 1, "b": 22}.items())
        case ["several"]:
            return ["Before", Items(["a"]), "After"]
        case ["own-error"]:
            raise Error("the moon is 満月", kind="unavailable", code="moon")
        case ["task"]:
            return Task("[echo] carry on")

        # Tabs
        case ["tabs"]:
            tabs = workspaces.tabs()
            return ",".join(words(it.title, it.kind, it.active, between=":") for it in tabs)
        case ["active"]:
            return workspaces.active().title
        case ["create"]:
            tab = workspaces.create("Größe", "- 一", kind="list")
            workspaces.update(tab, f"{workspaces.read(tab)}\n- 😀")
        case ["show-tab"]:
            return ShowTab(workspaces.create("Shown", "new"))
        case ["update-and-throw"]:
            workspaces.update(workspaces.tabs()[0].id, "changed")
            raise RuntimeError("gave up")
        case ["missing-tab"]:
            return workspaces.read("none")
        case ["missing-tab-caught"]:
            return caught(lambda: workspaces.read("none"))
        case ["history"]:
            return ",".join(words(it.author, it.days_ago) for it in history.recent(1))

        # The model
        case ["ask"]:
            answer = model.ask("héllo", system="be brief", max_tokens=20)
            return f"{answer.text} ({answer.tokens})"
        case ["ask-plainly", prompt]:
            return model.ask(prompt).text
        case ["over-budget"]:
            return model.ask("word " * 1000).text
        case ["extras"]:
            extras = [("effort", "high"), ("temperature", "0.5"), ("parameters", PARAMETERS)]
            return f"{_read_extras(extras)},{_read_extras([])}"
        case ["conversation"]:
            reply = next(it for it in conversation.messages() if it.role == "assistant")
            return words(reply.text, conversation.usage().output + 1)
        case ["subagent"]:
            report = subagent.run("[echo] dig", system="be brief", max_tokens=90_000)
            return words("[echo] dig" in report.text, report.tokens + 1)
        case ["hand-over"]:
            handoff.hand_over("[echo] [tools] go on")
        case ["delegate", tokens]:
            handoff.hand_over(
                "[echo] [tools] dig",
                subagent="scout",
                system="be a scout",
                model="sm*",
                tools=["echo", "rewr*", "sh"],
                without=["rewrite"],
                max_rounds=2,
                max_tokens=int(tokens),
            )

        # State, settings and included files
        case ["set", key, *value]:
            state.set(key, "".join(value))
        case ["remove", key]:
            state.remove(key)
        case ["get", *keys]:
            values = "".join(f"[{words(state.get(key))}]" for key in keys)
            return words(",".join(state.keys()), values)
        case ["quota"]:
            return caught(lambda: state.set("key", "x" * 200))
        case ["settings"]:
            return settings.get("word")
        case ["contents"]:
            return words("greeting.txt" in contents.paths(), contents.read_text("greeting.txt"))
        case ["no-content"]:
            return caught(lambda: contents.read_bytes("none"))

        # Files and the project
        case ["bytes", path]:
            return _numbers(files.read_bytes(path))
        case ["read", path]:
            return files.read_text(path)
        case ["read-caught", path]:
            return caught(lambda: files.read_bytes(path))
        case ["write"]:
            files.write_text("docs/text", "é")
            files.write_bytes("docs/bytes", b"\x01\xff")
            return words(*(_numbers(files.read_bytes(f"docs/{it}")) for it in ("text", "bytes")))
        case ["entries"]:
            file, folder = files.entries("docs")
            return f"{file.name} {file.kind} {file.size + 1}, {folder.name} {folder.kind}"
        case ["search", pattern]:
            found = project.search(pattern, path="src", glob="*.txt", ignore_case=True, context=1)
            return Items(
                words(file.path, it.number, it.text, it.is_match)
                for file in found.files
                for it in file.lines
            )
        case ["locate", path]:
            place = project.locate(path)
            return words(place.target.endswith(path), place.is_folder)
        case ["layout"]:
            places = project.layout()
            own = next(it for it in places.lent if it.plugin.startswith("acme/probe"))
            greeting = project.read(f"{own.path}/greeting.txt").content
            is_root = places.root.endswith("/project")
            return words(is_root, places.top == places.root, own.is_package, greeting)
        case ["collect", path]:
            root = project.layout().root
            starts = project.collect(path, ending=".md", depth=1, max_bytes=3)
            return ",".join(words(it.path.removeprefix(root), it.content) for it in starts)

        # Programs
        case ["exec", program, *args]:
            output = exec.run(program, *args, input="in", directory="docs")
            return f"{output.status}|{output.stdout}|{output.stderr}"
        case ["exec-plainly"]:
            return exec.run("git").stdout
        case ["fixed"]:
            env = {"NOTE": f"{fixed_commands.own_folders().temporary}/note"}
            ran = fixed_commands.run(FIXED, input="in é ", env=env, files={"note": "note 一"})
            return words(ran.status, ran.stdout, ran.stderr, between="|")
        case ["fixed-slow"]:
            return words(fixed_commands.run("sleep 60", seconds=1).status)
        case ["fixed-other"]:
            return fixed_commands.run("make").stdout
        case ["folders"]:
            folders = fixed_commands.own_folders()
            is_lent = any(it.path == folders.package_folder for it in project.layout().lent)
            return words(is_lent, folders.data.startswith("/"))
        case ["process"]:
            started = words(process.start("cat"), process.start("cat", "-u"), between=",")
            process.write("cat", "é".encode())
            echoed = process.read("cat", 60)
            process.stop("cat")
            return words(started, echoed, caught(lambda: process.write("cat", b"late")))

        # Jobs
        case ["job"]:
            job = jobs.start(JOB)
            ready = jobs.wait(job, text="ready")
            sent, ended = jobs.send(job, "é\n"), jobs.wait(job)
            # Either status may have the answer.
            ended = replace(ended, output=sent.output + ended.output)
            return ",".join(map(_job_status, [ready, ended, jobs.read(job)]))
        case ["job-start"]:
            return words(jobs.start("sleep 600"))
        case ["job-stop", number]:
            job = int(number)
            waited, opened = jobs.wait(job, seconds=0), caught(lambda: jobs.open(job))
            return words(_job_status(waited), opened, _job_status(jobs.stop(job)), between=",")

        # The network
        case ["fetch", url]:
            response = http.get(url)
            return words(response.status, response.headers.get("x-kind"), response.text())
        case ["fetch-caught", url]:
            return caught(lambda: http.get(url))
        case ["json"]:
            return compact(http.post(PAGE, json={"a": 1}, timeout=60).json())
        case ["upload"]:
            response = http.request("PUT", PAGE, headers={"X-Name": "a"}, body=bytes(3 << 20))
            return _numbers(response.read())
        case ["bad-header"]:
            return caught(lambda: http.get(PAGE, headers={"a b": "c"}))
        case ["websocket"]:
            return caught(
                lambda: websocket.open("no address"),
                lambda: websocket.send("text"),
                lambda: websocket.send(b"bytes"),
                lambda: websocket.receive(0),
            )
        case ["inbox"]:
            message = {"id": "1", "sender": "a", "chat": "b", "text": None}
            return caught(inbox.connected, lambda: inbox.deliver(**message))

        # The user and the screen
        case ["progress"]:
            ui.progress("starting")
            ui.progress("copying", 1 << 40, 1 << 41)
            return "done"
        case ["confirm"]:
            return words(ui.confirm("Sure?"))
        case ["choose"]:
            return words({"red": 0, "grün": 1, None: None}[ui.choose("Which?", ["red", "grün"])])
        case ["no-options"]:
            return caught(lambda: ui.choose("Which?", []))
        case ["form"]:
            size = form.Choice("Size", ["small", "large"])
            values = form.fill("Order", form.Text("Name", "Bo"), form.YesOrNo("Hot?"), size)
            return compact(dict(zip(["name", "hot", "size"], values, strict=True)))
        case ["status"]:
            screen.set_status("mood", "all is well", "good")
        case ["pane"]:
            _show_pane()
        case ["notify"]:
            notifications.notify("look here")

        # Time
        case ["zone"]:
            return words(abs(zone.local(-1.5).utcoffset().total_seconds()) < 86_400)
        case ["timers"]:
            timers.set("dropped", 60)
            timers.set("kept", 60)
            timers.cancel("dropped")
        case _:
            raise Error(f"there is no probe for {invocation.text}", kind="invalid")
    return None


def _numbers(content: bytes) -> str:
    return words(*content, between=",")


def _read_extras(extras: list[tuple[str, str]]) -> str:
    """Makes its own request, since a case cannot set a temperature or parameters."""
    request = provider_types.Request("small", "", [], [], None, extras)
    body = providers.with_parameters(request, {"a": {"b": 1, "c": [2]}, "e": 0})
    return words(providers.effort(request), providers.temperature(request), compact(body))


def _job_status(it: jobs.Status) -> str:
    return words(it.output, it.is_running, it.exit_status, len(it.ports), between="|")


def _show_pane() -> None:
    screen.set_pane("gone", "Old")
    screen.remove_pane("gone")
    screen.set_pane(
        "all",
        "Every widget",
        "Some Markdown",
        Items([1, screen.Item("finished", "done")]),
        Table(["N"], [[1]]),
        screen.Diff("@@ -1 +1 @@\n-a\n+b\n"),
        screen.Progress("copying", 1, 2),
        screen.Buttons({"Go": "probe settings"}),
    )
