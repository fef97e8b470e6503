"""Spells values as the shared cases expect them in every language."""

import json
from collections.abc import Callable

from cas_sdk import Error


def words(*values: object, between: str = " ") -> str:
    return between.join(map(_word, values))


def _word(value: object) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return value.decode() if isinstance(value, bytes) else str(value)


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def caught(*actions: Callable[[], object]) -> str:
    """Returns the kind and the code of the `Error` that each action raises."""
    return ",".join(map(_caught, actions))


def _caught(action: Callable[[], object]) -> str:
    try:
        action()
    except Error as error:
        return f"{error.kind}/{error.code}"
    return "no error"
