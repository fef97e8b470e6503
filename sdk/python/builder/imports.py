"""Finds the modules that a project's sources import from outside the project."""

from __future__ import annotations

import ast
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_SDK = Path("vendor/sdk/python")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# These are always bundled, so that an author's first use of one does not cause a slow build.
_COMMON = (
    *("collections", "collections.abc", "contextlib", "dataclasses", "datetime", "enum", "fnmatch"),
    *("functools", "itertools", "json", "math", "os", "pathlib", "re", "shlex", "string", "sys"),
    *("textwrap", "time", "typing", "urllib.parse"),
)


class NeedsSnapshotError(Exception):
    """The sources have to run during the build. The message says why."""


@dataclass
class Imports:
    """Each name is `MODULE`, or `MODULE:NAME` for `from MODULE import NAME`."""

    required: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_COMMON, "the SDK"))
    """Those that must exist, each with the file and line that imports it."""
    optional: set[str] = field(default_factory=set)
    """Those inside a function, a `try` or an `if`, which may never run."""


def find(sources: dict[Path, bytes]) -> Imports:
    """Follows the imports from app.py through the project's own modules."""
    own = {_module_name(path): path for path in sources}
    if "app" not in own:
        sys.exit("the project has no app.py")
    own_roots = {name.partition(".")[0] for name in own}
    found = Imports()
    waiting, seen = [("app", True)], set()
    while waiting:
        module, is_needed = entry = waiting.pop()
        if entry in seen or module not in own:
            continue
        seen.add(entry)
        path = own[module]
        tree = _parse(path, sources[path])
        for node, name in _statements(tree, path):
            is_required = is_needed and node in tree.body
            parts = name.replace(":", ".").split(".")
            if parts[0] in own_roots:
                waiting += [(".".join(parts[: n + 1]), is_required) for n in range(len(parts))]
            elif is_required:
                found.required.setdefault(_shortened(name), f"{path.as_posix()}:{node.lineno}")
            else:
                found.optional.add(_shortened(name))
    found.optional -= found.required.keys()
    return found


def _module_name(path: Path) -> str:
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


def _parse(path: Path, source: bytes) -> ast.Module:
    try:
        # Some syntax errors, such as a `return` outside a function, appear only when compiling.
        compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        # The plugin's own Python may be newer than this one, so it has the last word.
        raise NeedsSnapshotError(f"Python {sys.version.split()[0]} reports: {error}") from None
    tree = ast.parse(source)
    if any(isinstance(node, ast.Name) and node.id == "__file__" for node in ast.walk(tree)):
        raise NeedsSnapshotError(f"{path} uses __file__, and files exist only during the build")
    return tree


def _statements(tree: ast.Module, path: Path) -> Iterator[tuple[ast.stmt, str]]:
    """Yields each import statement once for each name in it, with relative names resolved."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.parts[: -node.level] if node.level else ()
            module = ".".join([*package, *filter(None, [node.module])])
            yield from ((node, f"{module}:{alias.name}") for alias in node.names)


def _shortened(name: str) -> str:
    """Drops the `:NAME` if it cannot load a further module, since a new name means a slow build."""
    module, _, member = name.partition(":")
    parts = module.split(".")
    if parts[0] == "cas_sdk":
        folder = _SDK.joinpath(*parts)
    elif parts[0] in sys.stdlib_module_names:
        folder = _STANDARD_LIBRARY.joinpath(*parts)
    else:
        # An installed package may load a module when one of its attributes is first used.
        return name
    is_module = (folder / f"{member}.py").is_file() or (folder / member).is_dir()
    return name if is_module else module
