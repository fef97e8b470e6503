"""Hooks, completers, and the capabilities that belong to a session."""

from collections.abc import Callable

from cas_sdk import (
    Completion,
    Error,
    Invocation,
    Items,
    Table,
    Verdict,
    command,
    completer,
    contents,
    conversation,
    events,
    form,
    history,
    hook,
    inbox,
    notifications,
    process,
    screen,
    settings,
    subagent,
    timers,
    websocket,
    zone,
)


@hook(events.Message)
def message(event: events.Message) -> Verdict | None:
    assert event.session and event.raw["event"] == "message"
    assert (event.subagent is not None) == (event.text == "look")
    if "hook, fail" in event.text:
        return "no verdict"
    return Verdict(deny="that is private") if "my password" in event.text else None


@hook(events.ToolCall)
def tool_call(event: events.ToolCall) -> Verdict:
    if settings.get("word") in event.arguments:
        return Verdict(arguments={"was": event.tool})
    return Verdict()


@hook(events.TurnEnd)
def turn_end(event: events.TurnEnd) -> Verdict | None:
    if event.text != "Half done.":
        return None
    if event.continuations == 0:
        return Verdict(continue_="Finish it.")
    return Verdict(notice=f"{event.outcome} after {event.continuations}")


@hook(events.Timer)
def timer(event: events.Timer) -> None:
    notifications.notify(f"{event.name} is ready")


@completer("about")
def topics(typed: str) -> list[str]:
    return [topic for topic in ("tabs", "time", "zone") if topic.startswith(typed)]


@completer("@")
def people(typed: str) -> list[Completion]:
    return [Completion(f"{typed}a", "a person")]


@command("about")
def about(_: Invocation) -> Items:
    assert zone.local(-1).timestamp() == -1 and zone.local().utcoffset() is not None
    assert conversation.usage().output == 0
    return Items(
        [
            settings.all(),
            ("greeting.txt" in contents.paths(), contents.read_text("greeting.txt")),
            {change.days_ago for change in history.recent(1 << 40)},
            next(it.text for it in conversation.messages() if it.role == "user"),
        ]
    )


@command("show")
def show(_: Invocation) -> None:
    screen.set_status("mood", "all is well", "good")
    screen.set_pane("gone", "Gone")
    screen.remove_pane("gone")
    screen.set_pane(
        "plan",
        "Plan",
        "Some *text*",
        Items([1, screen.Item("write tests", "done")]),
        Table(["A"], [[1]]),
        screen.Diff("-a\n+b\n"),
        screen.Progress("steps", 1, 2),
        screen.Buttons({"Again": "blocks pressed"}),
    )
    timers.set("coffee", 60)
    timers.cancel("coffee")
    timers.set("tea", 60)


@command("enrol")
def enrol(_: Invocation) -> str:
    fields = form.Text("Name", "Bo"), form.YesOrNo("Adult?"), form.Choice("Size", ["S", "M"])
    return repr(form.fill("Enrol", *fields))


@command("helper")
def helper(invocation: Invocation) -> str:
    return repr(subagent.run(invocation.text, system="Be brief", max_tokens=50000))


@command("pipe")
def pipe(_: Invocation) -> str:
    starts = process.start("cat"), process.start("cat", "-u")
    process.write("cat", b"x")
    echoed = process.read("cat", 60)
    process.stop("cat")
    return repr([starts, echoed, _code(lambda: process.write("cat", b"y"))])


@command("offline")
def offline(_: Invocation) -> Items:
    actions = [
        lambda: websocket.send("text"),
        lambda: websocket.send(b"bytes"),
        lambda: websocket.receive(0),
        lambda: websocket.open("no URL"),
        lambda: inbox.deliver(id="1", sender="ada", chat="home", text=None),
    ]
    return Items(_code(action) for action in actions)


def _code(action: Callable[[], object]) -> str:
    try:
        action()
    except Error as error:
        return error.code
    return "no error"
