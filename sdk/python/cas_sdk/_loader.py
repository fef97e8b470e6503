"""Imports the author's modules from the package's included files, when the plugin is first called.

The component then stays the same while the author edits them, so cas need not compile it again.
"""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType

from wit_world.imports import contents

from ._failures import PROJECT
from .errors import Error

_INCLUDED = "build/sources/"
_IMPORTS = Path(PROJECT, "cas-imports.json")

IS_USED = _IMPORTS.is_file()
"""False if the build has put the author's modules inside the component."""


def bundle_imports() -> None:
    """Imports what the author's modules will need, since no library can be read after the build."""
    listed = json.loads(_IMPORTS.read_bytes())
    for name, place in listed["required"].items():
        try:
            _import(name)
        except ImportError as cause:
            raise Error(f"{place}: {type(cause).__name__}: {cause}") from None
    for name in listed["optional"]:
        # If the plugin ever runs this import, it gets an error then.
        with suppress(Exception):
            _import(name)


def install() -> None:
    sys.meta_path.insert(0, _IncludedModules())


def read(path: str) -> bytes:
    """Returns one of the project's modules, or its manifest."""
    return contents.read(_INCLUDED + path) if IS_USED else Path(PROJECT, path).read_bytes()


def _import(name: str) -> None:
    module, _, member = name.partition(":")
    __import__(module, fromlist=[member] if member else [])


class _IncludedModules(MetaPathFinder):
    def __init__(self) -> None:
        included = (path for path in contents.paths() if path.startswith(_INCLUDED))
        self._paths = {path.removeprefix(_INCLUDED) for path in included}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in self._paths:
                return spec_from_loader(name, _IncludedModule(file))
        if any(file.startswith(f"{stem}/") for file in self._paths):
            # A folder without __init__.py is a package too.
            return ModuleSpec(name, None, is_package=True)
        return None


class _IncludedModule(SourceLoader):
    """Gives a module the path that it would have during the build, so tracebacks are the same."""

    def __init__(self, file: str) -> None:
        self._file = file

    def get_filename(self, name: str) -> str:
        return PROJECT + self._file

    def get_data(self, path: str) -> bytes:
        return read(self._file)
