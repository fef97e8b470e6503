"""The hook role, filled by the functions that have `@hook`."""

import dataclasses
import json

from ._manifest import match_manifest
from .events import NAMES
from .hooks import Verdict, handlers

_CLASSES = {name: event for event, name in NAMES.items()}


class Hook:
    def __init__(self) -> None:
        match_manifest("hook", handlers, key="event")

    def handle(self, event: str) -> str | None:
        raw = json.loads(event)
        name = raw["event"]
        values = {
            field.name: raw.get(field.name, False if field.type is bool else None)
            for field in dataclasses.fields(_CLASSES[name])
        }
        verdict = handlers[name](_CLASSES[name](**values | {"raw": raw}))
        if verdict is None:
            return None
        if not isinstance(verdict, Verdict):
            raise TypeError(f"a hook returns a Verdict or None, not {type(verdict).__name__}")
        # `continue` and `import` are keywords in Python, so their fields end with an underscore.
        fields = {key.rstrip("_"): it for key, it in vars(verdict).items() if it is not None}
        if not verdict.would_approve:
            fields.pop("would_approve", None)
        return json.dumps(fields, allow_nan=False) if fields else None
