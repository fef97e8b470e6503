"""A run as Markdown. Each request shows only what the one before it did not have."""

import json
import re
from collections.abc import Iterator

from agents import Run
from exchange import Exchange, Json, text_of
from results import Result
from sandbox import Outcome


def block(title: str, text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(it) + 1 for it in re.findall("`+", text))])
    return f"**{title}**\n\n{fence}{language}\n{text.rstrip()}\n{fence}"


def message_blocks(message: Json) -> Iterator[str]:
    calls = message.get("tool_calls") or []
    if (text := text_of(message.get("content"))) or not calls:
        yield block(str(message.get("role")), text)
    for call in calls:
        yield block("earlier call", json.dumps(call.get("function")), "json")


def request_blocks(request: Json, previous: Json) -> Iterator[str]:
    if (tools := request.get("tools") or []) != (previous.get("tools") or []):
        yield block("tools", "\n".join(json.dumps(it.get("function")) for it in tools), "json")
    messages, before = request.get("messages") or [], previous.get("messages") or []
    if before and messages[: len(before)] == before:
        messages = messages[len(before) :]
        if messages and messages[0].get("role") == "assistant":  # shown already, as the reply
            messages = messages[1:]
    elif before:
        yield "This request does not continue the one before it, so it is shown in full."
    for message in messages:
        yield from message_blocks(message)


def reply_blocks(exchange: Exchange) -> Iterator[str]:
    if exchange.reasoning:
        yield block("model reasons", exchange.reasoning)
    if exchange.text:
        yield block("model says", exchange.text)
    for call in exchange.calls.values():
        yield block(f"model calls {call.name}", call.arguments, "json")
    if exchange.error:
        yield block(f"error, status {exchange.status}", exchange.error)
    usage = exchange.usage
    tokens = f"{usage.input} tokens in, {usage.output} out" if usage else "no usage"
    yield f"({tokens}, {exchange.seconds:.1f} s, finish reason: {exchange.finish_reason})"


def one_line(result: Result) -> str:
    limit = f", stopped at the limit of {result.limit_reached}" if result.limit_reached else ""
    return (
        f"{'solved' if result.solved else 'not solved'}, {result.requests} requests, "
        f"{result.input_tokens + result.output_tokens:,} tokens, {result.seconds:.1f} s{limit}"
    )


def transcript(result: Result, run: Run, changes: str, verdict: Outcome) -> str:
    parts = [f"# {result.task}: {result.agent}", one_line(result)]
    previous: Json = {}
    for number, exchange in enumerate(run.exchanges, 1):
        parts.append(f"## Request {number}")
        parts += [*request_blocks(exchange.request, previous), *reply_blocks(exchange)]
        previous = exchange.request
    parts += [
        "## Outcome",
        block("stdout", run.stdout),
        block("stderr", run.stderr),
        f"Exit code: {'none' if run.exit_code is None else run.exit_code}",
        block("changes", changes, "diff"),
        block("check passed" if verdict.ok else "check failed", verdict.output),
    ]
    return "\n\n".join(parts) + "\n"
