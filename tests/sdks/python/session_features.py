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
    findings,
    history,
    hook,
    screen,
    settings,
    state,
    zone,
)
from spelling import words


@hook(events.Message)
def message(event: events.Message) -> Verdict | None:
    assert event.session and event.raw["event"] == "message"
    assert (event.subagent is not None) == event.text.endswith("] dig")
    if "hook, fail" in event.text:
        return "no verdict"
    return Verdict(deny="that is private") if "my password" in event.text else None


@hook(events.ToolCall)
def tool_call(event: events.ToolCall) -> Verdict:
    verdict = event.arguments.get("verdict")
    if verdict == "deny":
        return Verdict(deny="not this one")
    if verdict == "stop":
        return Verdict(stop="not a step further")
    if verdict == "approve":
        return Verdict(would_approve=True)
    if verdict == "throw":
        raise RuntimeError("the hook gave up")
    if verdict == "replace" or settings.get("word") in event.arguments:
        return Verdict(arguments={"was": event.tool})
    return Verdict()


@hook(events.ToolResult)
def tool_result(event: events.ToolResult) -> Verdict | None:
    return Verdict(stop="that was the last") if "stop-after" in event.result else None


@hook(events.Compact)
def compact(event: events.Compact) -> Verdict:
    return Verdict(summary="Short.", notice=words("compact:", event.manual, event.instructions))


@hook(events.Reply)
def reply(event: events.Reply) -> None:
    if event.usage and "price me" in event.text:
        usd, session_usd = event.usage["usd"], event.usage["session_usd"]
        screen.set_status("cost", f"cost: {words(usd)}, {session_usd:.2f}")


@hook(events.ModelChange)
def model_change(event: events.ModelChange) -> None:
    screen.set_status("model", words("provider:", event.provider))


@hook(events.JobEnd)
def job_end(event: events.JobEnd) -> None:
    screen.set_status("job", words(event.name, "ended with", event.status))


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


@hook(events.AgentStart)
def agent_start(event: events.AgentStart) -> Verdict | None:
    if "[tools]" not in event.task:
        return None
    tools = ",".join(it for it in ("echo", "rewrite", "sh") if it in event.tools)
    return Verdict(notice=words(f"tools: {tools};", "be a scout" in event.system))


@hook(events.SubagentStart)
def subagent_start(event: events.SubagentStart) -> None:
    state.set("began", event.name)


@hook(events.SubagentEnd)
def subagent_end(event: events.SubagentEnd) -> None:
    screen.set_status("subagent", f"{state.get('began')} began, {event.name} {event.outcome}")


@hook(events.Discover)
def discover(_: events.Discover) -> Verdict:
    offer = findings.Offer(
        kind="trick",
        name="juggle",
        description="Keeps é in the air",
        source="probe",
        command=True,
        aliases=["toss"],
        arguments="THINGS",
    )
    return Verdict(offers=[offer])


@hook(events.Import)
def import_(event: events.Import) -> Verdict | None:
    assert event.name and event.listing is False and event.servers is False
    if event.entry is not None:
        manifest = {"version": "1.0.0", "description": "é", "capabilities": {"lend": ["$PACKAGE"]}}
        recipe = findings.Recipe(
            name=event.entry["name"], manifest=manifest, include=[], added={"a.md": "é"}, notes=[]
        )
        return Verdict(import_={"package": recipe})
    if event.pick == "hop" and event.in_place:
        return Verdict(import_={"elsewhere": {"path": ".", "entry": {"name": "hopped"}}})
    if event.pick == "market":
        listed = findings.ListedPlugin(name="hop", version="1.0.0", description="Hops")
        return Verdict(import_={"plugins": [listed]})
    return None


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
