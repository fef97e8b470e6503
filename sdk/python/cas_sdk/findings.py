"""What the hooks on `discover` and `import` report in their verdicts."""

from typing import Any, NotRequired, TypeAlias, TypedDict


class Offer(TypedDict):
    """A skill, a command, an agent or the like."""

    kind: str
    """A tool with this word as its `needs` is offered only while there is such an offer."""
    name: str
    description: NotRequired[str]
    source: NotRequired[str]
    """Where it comes from, such as a file's path."""
    command: NotRequired[bool]
    """Whether `/NAME` calls the function that has `@command("*")`."""
    aliases: NotRequired[list[str]]
    """Other names for the command."""
    arguments: NotRequired[str]
    """What may follow the command's name, as a menu shows it."""


class Recipe(TypedDict):
    """What goes into the package."""

    name: str
    """Without a publisher."""
    manifest: dict[str, Any]
    """The rest of `plugin.toml`."""
    code: NotRequired[str | None]
    """The bundled plugin whose code the package gets."""
    include: list[str]
    """Files and folders, relative to the event's directory."""
    added: dict[str, str]
    """The paths and texts of further files."""
    notes: list[str]
    """Lines for the user."""


class Location(TypedDict):
    """The folder for which cas sends the event again."""

    url: NotRequired[str | None]
    """A Git repository. Without one, `path` is relative to the event's directory."""
    reference: NotRequired[str | None]
    """A branch, a tag or a commit."""
    path: str
    entry: Any
    """Comes back as the next event's `entry`."""


class ListedPlugin(TypedDict):
    name: str
    version: str
    """A semantic version."""
    description: str


class FoundServers(TypedDict):
    servers: dict[str, dict[str, Any]]
    """Each MCP server by its name, with keys such as `url`, `command` and `env`."""
    notes: list[str]
    """A line for each server that cannot be taken over."""


class Package(TypedDict):
    """The folder becomes a package."""

    package: Recipe


class Elsewhere(TypedDict):
    """What the user has picked is in another folder or repository."""

    elsewhere: Location


class Plugins(TypedDict):
    """The folder is a marketplace of these plugins."""

    plugins: list[ListedPlugin]


class Servers(TypedDict):
    """The answer to an event with `servers`."""

    servers: FoundServers


ImportAnswer: TypeAlias = Package | Elsewhere | Plugins | Servers
