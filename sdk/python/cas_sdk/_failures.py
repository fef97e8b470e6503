"""Turning an exception into the error of a call."""

import sys
import traceback

from componentize_py_types import Err
from wit_world.imports import types

from .errors import Error

PROJECT = "/0/"
"""Where componentize-py mounts the first directory of its path."""


def to_wit(exception: BaseException) -> types.Error:
    """An exception that was not meant for the user also leaves its traceback in the log."""
    if isinstance(exception, Err) and isinstance(exception.value, types.Error):
        return exception.value
    if isinstance(exception, Error):
        error = exception
    else:
        _log(exception)
        error = Error(_describe(exception), code="exception")
    kind = types.ErrorKind[error.kind.upper()]
    return types.Error(kind, _encodable(error.code), _encodable(error.message))


def _log(exception: BaseException) -> None:
    text = "".join(traceback.format_exception(exception))
    print(text.replace(f'File "{PROJECT}', 'File "'), end="", file=sys.stderr)


def _describe(exception: BaseException) -> str:
    cause = "".join(traceback.format_exception_only(exception)).strip()
    if isinstance(exception, ModuleNotFoundError):
        cause += "; to bundle a module, import it at the top level"
    for frame in reversed(traceback.extract_tb(exception.__traceback__)):
        if frame.filename.startswith(PROJECT):
            return f"{frame.filename.removeprefix(PROJECT)}:{frame.lineno}: {cause}"
    return cause


def _encodable(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()
