"""What the user has set for a provider's request. Needs a `[[providers]]` entry."""

import json
from typing import Any, Literal, cast

from ._host import needs

with needs("a [[providers]] entry"):
    from wit_world.imports.provider_types import Request

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def effort(request: Request) -> Effort | None:
    """Returns how much the model should reason, or `None` for the service's default."""
    return cast(Effort | None, dict(request.extras).get("effort"))


def temperature(request: Request) -> float | None:
    text = dict(request.extras).get("temperature")
    return None if text is None else float(text)


def with_parameters(request: Request, body: dict[str, Any]) -> dict[str, Any]:
    """Returns a finished body with the user's own `parameters` merged in. Theirs win."""
    return _merged(body, json.loads(dict(request.extras).get("parameters", "{}")))


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in own.items():
        old = base.get(name)
        are_objects = isinstance(old, dict) and isinstance(value, dict)
        merged[name] = _merged(base[name], value) if are_objects else value
    return merged
