"""Checks that the manifest's entries and the plugin's functions match."""

import functools
import tomllib
from collections.abc import Mapping
from typing import Any

from . import _loader
from .errors import Error


@functools.cache
def manifest() -> dict[str, Any]:
    return tomllib.loads(_loader.read("plugin.toml").decode("utf-8-sig"))


def match_manifest(kind: str, handlers: Mapping[str, object], key: str = "name") -> None:
    """Raises unless each entry of that kind has a function, and each function an entry."""
    listed = {entry[key] for entry in manifest().get(f"{kind}s", [])}
    faults = [
        f'plugin.toml lists the {kind} "{name}", and no function has @{kind} for it'
        for name in sorted(listed - handlers.keys())
    ] + [
        f'a function has @{kind}, and needs a [[{kind}s]] entry with {key} = "{name}"'
        for name in sorted(handlers.keys() - listed)
    ]
    if faults:
        raise Error("\n".join(faults))
