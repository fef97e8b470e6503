"""The events that a hook can handle. `ToolCall` is `tool-call` in `plugin.toml`, and so on."""

import re
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict


class Turn(TypedDict):
    """One message of a request."""

    role: str
    """`user` or `assistant`. The results of tools are the user's."""
    parts: list[dict[str, Any]]
    """Each has a `type`, such as `text`, `tool-call` or `tool-result`."""


class ModelCall(TypedDict):
    """A call of a tool in the model's reply."""

    tool: str
    arguments: Any


class Usage(TypedDict):
    """Token counts, and their cost."""

    input: int
    cached: int
    output: int
    window: NotRequired[int | None]
    """The model's context window. Only a reply has it."""
    usd: float | None
    """The cost in dollars, if the price is known."""
    session_usd: NotRequired[float | None]
    """What the session has cost so far. Only a reply has it."""


@dataclass(frozen=True)
class Event:
    """The fields that every event has."""

    session: str
    directory: str
    subagent: str | None
    """The plugin whose subagent the event belongs to, if any."""
    raw: dict[str, Any]
    """The whole event as cas has sent it, with any fields that are newer than this SDK."""


@dataclass(frozen=True)
class SessionStart(Event):
    """A session has opened. A verdict takes `context`."""

    resumed: bool


@dataclass(frozen=True)
class SessionEnd(Event):
    """The session is closing."""

    resumed: bool


@dataclass(frozen=True)
class Message(Event):
    """The user has sent a message. A verdict takes `deny`, `text` and `context`."""

    text: str


@dataclass(frozen=True)
class AgentStart(Event):
    """The agent begins a task. A verdict takes `system`, `context` and `autonomy`."""

    task: str
    system: str
    """The system prompt as the earlier hooks have left it."""
    project: str
    """The project's absolute path."""
    os: str
    autonomy: str
    attended: bool
    small_model: bool
    """Whether the model gets the few tools of a small one."""
    tabs: list[str]
    """The titles of the tabs without a file that the task names."""
    tools: list[str]
    """The names of the agent's tools."""


@dataclass(frozen=True)
class Request(Event):
    """A request is about to go to the model.

    A verdict takes `deny`, `context`, `system`, `messages`, `tools` and `model`.
    """

    purpose: str
    """`agent`, `chat`, `tab` or `plugin`."""
    model: str
    system: str
    messages: list[Turn]
    tools: list[str]


@dataclass(frozen=True)
class Reply(Event):
    """The model has replied."""

    purpose: str
    model: str
    text: str
    calls: list[ModelCall]
    usage: Usage | None


@dataclass(frozen=True)
class ToolCall(Event):
    """A tool is about to run. A verdict takes `deny`, `ask`, `arguments` and `stop`."""

    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class ToolResult(Event):
    """A tool has run. A verdict takes `result`, `context`, `instructions` and `stop`."""

    tool: str
    arguments: dict[str, Any]
    result: str
    is_error: bool
    data: Any
    project: str
    """The project's absolute path."""
    path: str | None
    """The file or folder that the tool declares that it works on."""
    changed: list[str]
    """The files that the call has changed, relative to the project."""


@dataclass(frozen=True)
class Approval(Event):
    """The user is about to be asked. A verdict takes `deny`."""

    kind: str
    """`command`, `write-file`, `write-tabs`, `read-secret`, `tool`, `host`, `remote`, `ports` or
    `question`."""
    tool: str | None
    plugin: str | None
    text: str
    """The question."""
    shown: str | None
    """The exact command, arguments or diff."""
    attended: bool


@dataclass(frozen=True)
class Compact(Event):
    """The conversation needs a summary. A verdict takes `summary` and `context`."""

    earlier: str
    """The summary of what came before the transcript. It may be empty."""
    transcript: str
    room: int
    """The most bytes of the transcript that should go into one request."""
    manual: bool
    """Whether the user has asked for it with `/compact`."""
    instructions: str
    """What the user has typed after `/compact`."""
    context: str | None
    """What the earlier hooks want of the summary."""


@dataclass(frozen=True)
class TurnEnd(Event):
    """A turn has ended. A verdict takes `continue_`."""

    outcome: str
    """`done`, `failed` or `cancelled`."""
    text: str
    error: str | None
    usage: Usage
    changed: list[str]
    agent: bool
    """Whether the agent has worked in the turn."""
    millis: int
    continuations: int | None
    """How often hooks have had the agent go on so far. Only a steering hook gets it."""


@dataclass(frozen=True)
class Export(Event):
    """A tab is to be converted. A verdict takes `deny`, `text`, and the file as `result`."""

    title: str
    kind: str
    language: str | None
    format: str
    """`md` or `html`."""
    text: str


@dataclass(frozen=True)
class Discover(Event):
    """cas looks for skills, commands and agents. A verdict takes `offers`."""


@dataclass(frozen=True)
class Import(Event):
    """The user imports what is in `directory`. A verdict takes `import_`.

    There is no session, so `session` is empty. Without a verdict, the next hook is asked.
    """

    name: str
    """The name of the folder or the repository."""
    pick: str | None
    """The plugin that the user has picked from a marketplace."""
    entry: Any
    """The `entry` of an earlier verdict that has led here, or `None`."""
    listing: bool
    """Whether the user wants only the list of the plugins that it has."""
    servers: bool
    """Whether the user wants only other tools' MCP servers. `pick` is then a file."""
    in_place: bool
    """Whether the directory is the user's own folder, and not a fetched copy."""


@dataclass(frozen=True)
class TabChange(Event):
    """A tab has a new version."""

    tab: str
    title: str
    kind: str
    version: int
    author: str


@dataclass(frozen=True)
class RunEnd(Event):
    """The run of a tab has ended."""

    tab: str
    title: str
    language: str
    status: int | None
    millis: int


@dataclass(frozen=True)
class JobEnd(Event):
    """A background job, or one of the plugin's processes, has ended by itself."""

    name: str
    """`job N` for a job, or else the process's program."""
    status: int | None


@dataclass(frozen=True)
class SubagentStart(Event):
    """A subagent begins."""

    name: str
    """The name that a handed-over task gives it, or else the plugin whose own subagent it is."""
    prompt: str


@dataclass(frozen=True)
class SubagentEnd(Event):
    """A subagent has ended."""

    name: str
    """The name that a handed-over task gives it, or else the plugin whose own subagent it is."""
    outcome: str
    text: str
    error: str | None
    usage: Usage


@dataclass(frozen=True)
class GoalChange(Event):
    """A goal has a new status."""

    goal: int
    objective: str
    status: str
    why: str


@dataclass(frozen=True)
class ModelChange(Event):
    """The user has chosen another model, provider or effort."""

    model: str
    kind: str | None
    """The kind of tab that the model is for, unless it is the default."""
    provider: str | None
    """The session's provider, if `/provider` or `/effort` has caused the event."""


@dataclass(frozen=True)
class Timer(Event):
    """One of the plugin's timers has fired."""

    name: str


NAMES: dict[type[Event], str] = {
    event: re.sub(r"\B([A-Z])", r"-\1", event.__name__).lower() for event in Event.__subclasses__()
}
"""Each event's name in `plugin.toml`."""
