"""The values of the manifest's `[[settings]]`. It needs no right."""

import json
from typing import Any

from wit_world.imports import settings as _wit

from ._host import call


def all() -> dict[str, Any]:
    """Returns each setting: the user's value, or else the default."""
    values: dict[str, Any] = json.loads(call(_wit.all))
    return values


def get(name: str) -> Any:
    """Raises `KeyError` if the manifest has no such setting."""
    return all()[name]
