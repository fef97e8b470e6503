"""The files of the agent's project. Needs `project = "read"`, or `"write"`.

A path is relative to the project, or absolute. The host asks for whatever approval a call takes,
and a no raises `Error` with the code `not-approved`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Literal, cast

from ._host import call, needs
from ._shapes import u32

with needs('`project = "read"` or `"write"` under [capabilities]'):
    from wit_world.imports import project as _wit


@dataclass(frozen=True)
class File:
    content: bytes
    tag: str
    """Names this content."""


@dataclass(frozen=True)
class Splice:
    """The bytes from `start` up to `end`, and what takes their place."""

    start: int
    end: int
    content: bytes


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    """At most 500 bytes of it, from around the match."""
    is_match: bool


@dataclass(frozen=True)
class Found:
    path: str
    lines: list[Line]


SkipReason = Literal["binary", "ignored", "secret", "special", "unreadable"]


@dataclass(frozen=True)
class Skipped:
    """The files and folders that a search has passed over for one reason."""

    reason: SkipReason
    paths: list[str]
    """The first five, shallowest first."""
    more: int
    """How many there are besides those."""


@dataclass(frozen=True)
class Findings:
    files: list[Found]
    """In order of their paths."""
    is_complete: bool
    """False if there were more than 100,000 lines or files."""
    skipped: list[Skipped]


@dataclass(frozen=True)
class Place:
    target: str | None
    """The absolute path after links. A secret has none, nor has a link that leads out of reach."""
    is_folder: bool


@dataclass(frozen=True)
class LentPath:
    """A file or folder outside the project that a plugin lets the agent read."""

    path: str
    plugin: str
    is_package: bool
    """Whether it is the folder with that plugin's included files."""


@dataclass(frozen=True)
class Places:
    root: str
    top: str
    """The top of the repository that the project is in, or else the root."""
    lent: list[LentPath]
    """Only those that exist."""


@dataclass(frozen=True)
class FileStart:
    path: str
    """Absolute, and through any links on the way."""
    content: bytes


def read(path: str | PathLike[str]) -> File:
    """A missing file raises `Error` with the code `not-found`."""
    file = call(_wit.read, fspath(path))
    return File(file.content, file.tag)


def locate(path: str | PathLike[str]) -> Place | None:
    """Looks at a path without asking the user. Returns `None` if it is missing or out of reach."""
    place = call(_wit.locate, fspath(path))
    return None if place is None else Place(place.target, place.is_folder)


def layout() -> Places:
    """Returns the absolute paths of the project and of what belongs to it."""
    places = call(_wit.layout)
    lent = [LentPath(it.path, it.plugin, it.is_package) for it in places.lent]
    return Places(places.root, places.top, lent)


def collect(
    path: str | PathLike[str], *, ending: str = "", depth: int, max_bytes: int
) -> list[FileStart]:
    """Returns the start of the file at `path`, or of each file down to `depth` folders beneath it.

    A file's name must end with `ending`, in any letter case. It finds ignored files too. It never
    asks or denies: it passes over secrets and whatever is out of reach. It looks at 100,000
    entries.
    """
    files = call(_wit.collect, fspath(path), ending, u32(depth), u32(max_bytes))
    return [FileStart(it.path, it.content) for it in files]


def shown(path: str | PathLike[str], start: int, end: int) -> None:
    """Notes that the result shows the model these bytes of the file that was last read."""
    call(_wit.shown, fspath(path), start, end)


def recall(path: str | PathLike[str], tag: str) -> bytes | None:
    """What the file held when it had this tag, if the host still knows."""
    return call(_wit.recall, fspath(path), tag)


def write(path: str | PathLike[str], content: str) -> str:
    """Creates or replaces a file, and returns the new tag.

    It replaces only one that the model has been `shown` whole (or, outside a tool, that this call
    has read) and that has not changed since. That one keeps its BOM, line ends and mode.
    """
    return call(_wit.write, fspath(path), content)


def edit(path: str | PathLike[str], tag: str, splices: Iterable[Splice]) -> str:
    """Replaces ranges of bytes, in rising order, if the file still has `tag`. Gives the new tag."""
    changes = [_wit.Splice(it.start, it.end, it.content) for it in splices]
    return call(_wit.edit, fspath(path), tag, changes)


def search(
    pattern: str | None = None,
    *,
    path: str | PathLike[str] = ".",
    glob: str | None = None,
    ignore_case: bool = False,
    context: int = 0,
) -> Findings:
    """The lines that fit a regular expression in Rust's syntax. Without one, it lists the files.

    `path` is a folder or a file, `glob` is for the files' names as in an ignore file, and `context`
    counts lines before and after each match. It passes over links, binary files, secrets and
    whatever an ignore file excludes.
    """
    query = _wit.Query(fspath(path), glob, pattern, ignore_case, u32(context))
    findings = call(_wit.search, query)
    files = [
        Found(file.path, [Line(it.number, it.text, it.is_match) for it in file.lines])
        for file in findings.files
    ]
    skipped = [
        Skipped(cast(SkipReason, it.reason.name.lower()), it.paths, it.more)
        for it in findings.skipped
    ]
    return Findings(files, findings.is_complete, skipped)
