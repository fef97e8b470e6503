"""Asks the user for several values. Every command, tool and hook may use it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ._host import call, needs

with needs("a [[commands]], [[tools]] or [[hooks]] entry"):
    from wit_world.imports import form as _wit


@dataclass(frozen=True)
class Text:
    """A line of text. Its value is a `str`."""

    label: str
    default: str = ""


@dataclass(frozen=True)
class YesOrNo:
    """Its value is a `bool`."""

    label: str


@dataclass(frozen=True)
class Choice:
    """One of 1 to 20 options. Its value is that option."""

    label: str
    options: Sequence[str]


def fill(title: str, *fields: Text | YesOrNo | Choice) -> list[str | bool] | None:
    """Returns a value for each of 1 to 20 fields, or `None` if the user declines.

    With nobody there to ask, it raises `Error` with the code `unattended`.
    """
    values = call(_wit.fill, title, [_wit.Field(it.label, _input(it)) for it in fields])
    if values is None:
        return None
    return [_value(field, value) for field, value in zip(fields, values, strict=True)]


def _input(field: Text | YesOrNo | Choice) -> _wit.Input:
    match field:
        case Text(_, default):
            return _wit.Input_Text(default)
        case YesOrNo():
            return _wit.Input_YesOrNo()
        case Choice(_, options):
            return _wit.Input_Choice(list(options))


def _value(field: Text | YesOrNo | Choice, value: _wit.Value) -> str | bool:
    if isinstance(value, _wit.Value_Choice):
        assert isinstance(field, Choice)
        return field.options[value.value]
    return value.value
