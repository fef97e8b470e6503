"""Hooks, completers, and the capabilities that belong to a session."""

from cas_sdk import (
    Completion,
    Invocation,
    Items,
    Verdict,
    command,
    completer,
    contents,
    conversation,
    events,
    history,
    hook,
    screen,
    settings,
    zone,
)


@hook(events.Message)
def message(event: events.Message) -> Verdict | None:
    assert event.session and event.raw["event"] == "message"
    assert (event.subagent is not None) == (event.text == "[echo] dig")
    if "hook, fail" in event.text:
        return "no verdict"
    return Verdict(deny="that is private") if "my password" in event.text else None


@hook(events.ToolCall)
def tool_call(event: events.ToolCall) -> Verdict:
    verdict = event.arguments.get("verdict")
    if verdict == "deny":
        return Verdict(deny="not this one")
    if verdict == "throw":
        raise RuntimeError("the hook gave up")
    if verdict == "replace" or settings.get("word") in event.arguments:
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
    screen.set_status("timer", f"{event.name} has fired")


@completer("about")
def topics(typed: str) -> list[str]:
    return [topic for topic in ("tabs", "time", "zone") if topic.startswith(typed)]


@completer("probe")
def arguments(typed: str) -> list[str | Completion]:
    return [f"probe:{typed}", Completion("second", "More")]


@completer("@")
def people(typed: str) -> list[Completion]:
    return [Completion(f"@{typed}s", "a person")]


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
