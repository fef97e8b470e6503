"""One Chat Completions request and its reply, put together from a stream or a whole body."""

import json
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Usage:
    input: int  # with the cached tokens
    cached: int
    output: int  # with the reasoning


@dataclass
class ToolCall:
    name: str = ""
    arguments: str = ""


@dataclass
class Exchange:
    request: Json
    status: int | None = None  # None if the server did not answer
    error: str = ""
    reasoning: str = ""
    text: str = ""
    calls: dict[int, ToolCall] = field(default_factory=dict)  # by their index in the reply
    finish_reason: str | None = None
    usage: Usage | None = None
    seconds: float = 0.0

    def absorb(self, data: bytes) -> None:
        """Add a whole reply, or one event of a stream. Anything that is not JSON is ignored."""
        try:
            event = json.loads(data)
        except ValueError:
            return
        if not isinstance(event, dict):
            return
        if error := event.get("error"):
            self.error = json.dumps(error)
        if usage := event.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self.usage = Usage(
                usage.get("prompt_tokens") or 0, cached, usage.get("completion_tokens") or 0
            )
        for choice in (event.get("choices") or [])[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self.absorb_message(choice.get("delta") or choice.get("message") or {})

    def absorb_message(self, part: Json) -> None:
        self.text += text_of(part.get("content"))
        self.reasoning += text_of(part.get("reasoning_content") or part.get("reasoning"))
        for piece in part.get("tool_calls") or []:
            call = self.calls.setdefault(piece.get("index", len(self.calls)), ToolCall())
            function = piece.get("function") or {}
            call.name += text_of(function.get("name"))
            call.arguments += text_of(function.get("arguments"))


def text_of(content: object) -> str:
    """The text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict) and content.get("type") == "text":
        return text_of(content.get("text"))
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content)
