"""The exception that crosses between a plugin and the host, in both directions."""

from typing import Literal, get_args

ErrorKind = Literal["invalid", "denied", "unavailable", "failed"]


class Error(Exception):
    """A failure whose message is for the user. Raise it, or let one from the host propagate.

    Attributes:
        message: For people.
        code: A stable word for programs, such as `not-found`. By default it is the kind.
        kind: `invalid` if repeating the request cannot help, `denied` if a right or a credential
            is missing, `unavailable` if it may work later, and otherwise `failed`.
    """

    def __init__(self, message: str, *, code: str | None = None, kind: ErrorKind = "failed"):
        if kind not in get_args(ErrorKind):
            raise ValueError(f"kind must be one of {get_args(ErrorKind)}, not {kind!r}")
        super().__init__(message)
        self.message = message
        self.code = code or kind
        self.kind: ErrorKind = kind
