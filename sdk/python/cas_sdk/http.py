"""A small blocking client over `wasi:http`. Needs `http = [...]`, or `endpoint = true`.

The host sends each request. It checks the origin, adds secrets, follows redirects and applies the
user's proxy and certificates.
"""

import json as _json
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Self

from ._exchange import Exchange
from .errors import Error

_MAX_HELD_BYTES = 16 << 20


class Response:
    """A response whose body is still to be read, once.

    It closes at the end of its body or of a `with` block, or when nothing refers to it.
    """

    status: int
    headers: dict[str, str]
    """By lower-case name. The values of a repeated header are joined with commas."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        # This keeps the exchange from the garbage collector, which drops resources in any order.
        self._close = weakref.finalize(self, exchange.close)
        self.status, self.headers = exchange.status, exchange.headers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drops the connection and the rest of the body."""
        self._close()

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    def chunks(self) -> Iterator[bytes]:
        """The body as it comes. One that is cut short raises `Error`."""
        while self._close.alive:
            chunk = self._exchange.read()
            if chunk is None:
                self.close()
                return
            yield chunk
        raise ValueError("the response is closed, or has been read already")

    def lines(self) -> Iterator[str]:
        """The body's lines as they come, without their ends: for NDJSON and server-sent events."""
        held = bytearray()
        for chunk in self.chunks():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield (held + end).removesuffix(b"\r").decode(errors="replace")
                held.clear()
            _hold(held, rest, "a line of the response")
        if held:
            yield held.decode(errors="replace")

    def read(self) -> bytes:
        """The whole body, up to 16 MiB."""
        held = bytearray()
        for chunk in self.chunks():
            _hold(held, chunk, "the response")
        return bytes(held)

    def text(self) -> str:
        """The whole body as UTF-8."""
        return self.read().decode(errors="replace")

    def json(self) -> Any:
        """The whole body, parsed."""
        return _json.loads(self.read())


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | str | None = None,
    json: object = None,
    timeout: float | None = None,
) -> Response:
    """Returns once the response's headers have come, whatever its status.

    `timeout` is in seconds, and covers reading the body too. Without it, only the host's limit on
    silence applies, and that ends the whole call.

    Raises:
        Error: With the code `bad-request`, `denied`, `unreachable`, `timeout` or `cut`.
    """
    fields = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        if body is not None:
            raise ValueError("give body or json, not both")
        body = _json.dumps(json)
        fields.setdefault("content-type", "application/json")
    content = body.encode() if isinstance(body, str) else bytes(memoryview(body or b""))
    return Response(Exchange(method.upper(), url, fields, content, timeout))


def get(
    url: str, *, headers: Mapping[str, str] | None = None, timeout: float | None = None
) -> Response:
    """`request` with the method GET."""
    return request("GET", url, headers=headers, timeout=timeout)


def post(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | str | None = None,
    json: object = None,
    timeout: float | None = None,
) -> Response:
    """`request` with the method POST."""
    return request("POST", url, headers=headers, body=body, json=json, timeout=timeout)


def _hold(held: bytearray, more: bytes, what: str) -> None:
    held += more
    if len(held) > _MAX_HELD_BYTES:
        raise Error(f"{what} is larger than {_MAX_HELD_BYTES >> 20} MiB", code="too-large")
