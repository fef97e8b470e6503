from cas_sdk import Verdict, events, hook, settings


@hook(events.ToolCall)
def guard(call: events.ToolCall) -> Verdict | None:
    word = settings.get("word")
    if word in call.arguments.get("command", "").split():
        return Verdict(deny=f"{word} is not allowed here")
    return None
