"""One request and its response, as `wasi:http` resources."""

from contextlib import ExitStack, suppress
from string import punctuation
from urllib.parse import quote, urlsplit

from componentize_py_types import Err, Ok

from ._host import needs, require_connection
from .errors import Error

with needs('`http = ["https://HOST"]` under [capabilities]'):
    from wit_world.imports import http_types as wit
    from wit_world.imports import monotonic_clock, outgoing_handler, poll, streams

_READ_BYTES = 64 << 10
_NEVER = 365 * 24 * 60 * 60
_SCHEMES: dict[str, wit.Scheme] = {"http": wit.Scheme_Http(), "https": wit.Scheme_Https()}
_PLAIN_IN_URL = "".join(mark for mark in punctuation if mark not in '"<>`')


class Exchange:
    """Dropping a resource before its child traps, so all that it holds are on one stack."""

    def __init__(
        self, method: str, url: str, headers: dict[str, str], body: bytes, timeout: float | None
    ) -> None:
        require_connection()
        self._resources = ExitStack()
        seconds = _NEVER if timeout is None else min(max(timeout, 0), _NEVER)
        self._deadline = monotonic_clock.now() + int(seconds * 1e9)
        try:
            self._receive(self._send(_outgoing(method, url, headers), body))
        except BaseException as exception:
            self.close()
            if isinstance(exception, Err):
                raise _transport(exception.value) from None
            raise

    def read(self) -> bytes | None:
        """The next bytes of the body, or `None` at its end."""
        try:
            while True:
                self._wait(self._stream.subscribe())
                if chunk := self._stream.read(_READ_BYTES):
                    return chunk
        except Err as failure:
            if isinstance(failure.value, streams.StreamError_Closed):
                return None
            raise _transport(wit.http_error_code(failure.value.value)) from None

    def close(self) -> None:
        self._resources.close()

    def _send(self, request: wit.OutgoingRequest, content: bytes) -> wit.FutureIncomingResponse:
        body = request.body()
        pending = self._resources.enter_context(outgoing_handler.handle(request, None))
        # When a write fails, the response tells why.
        with suppress(Err), body.write() as stream:
            written = 0
            while written < len(content):
                self._wait(stream.subscribe())
                piece = content[written : written + stream.check_write()]
                stream.write(piece)
                written += len(piece)
            stream.blocking_flush()
        with suppress(Err):
            wit.OutgoingBody.finish(body, None)
        return pending

    def _receive(self, pending: wit.FutureIncomingResponse) -> None:
        self._wait(pending.subscribe())
        outcome = pending.get()
        if not isinstance(outcome, Ok):
            raise _transport(None)
        if isinstance(outcome.value, Err):
            raise _transport(outcome.value.value)
        response = self._resources.enter_context(outcome.value.value)
        self.status = response.status()
        with response.headers() as fields:
            self.headers = _joined(fields.entries())
        body = self._resources.enter_context(response.consume())
        self._stream = self._resources.enter_context(body.stream())

    def _wait(self, ready: poll.Pollable) -> None:
        with ready, monotonic_clock.subscribe_instant(self._deadline) as timer:
            poll.poll([ready, timer])
        if monotonic_clock.now() >= self._deadline:
            raise Error("the server did not answer in time", code="timeout", kind="unavailable")


def _outgoing(method: str, url: str, headers: dict[str, str]) -> wit.OutgoingRequest:
    def bad(cause: str) -> Error:
        return Error(f"cannot request {url}: {cause}", code="bad-request", kind="invalid")

    try:
        fields = wit.Fields.from_list(
            [(name, str(value).encode()) for name, value in headers.items()]
        )
    except Err:
        raise bad("a header is malformed, or is one that only the host may set") from None
    request = wit.OutgoingRequest(fields)
    try:
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        request.set_scheme(_SCHEMES[parts.scheme])
        request.set_authority(parts.netloc.encode("idna").decode())
        request.set_path_with_query(quote(target, _PLAIN_IN_URL))
    except (Err, KeyError, ValueError):
        raise bad("it is no http or https URL") from None
    try:
        request.set_method(wit.Method_Other(method))
    except Err:
        raise bad(f"{method!r} is no method") from None
    return request


def _joined(entries: list[tuple[str, bytes]]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in entries:
        values.setdefault(name.lower(), []).append(value.decode(errors="replace"))
    return {name: ", ".join(texts) for name, texts in values.items()}


def _transport(code: wit.ErrorCode | None) -> Error:
    match code:
        case wit.ErrorCode_HttpRequestDenied():
            return Error("the host refused the request", kind="denied")
        case wit.ErrorCode_InternalError(str(cause)):
            return Error(cause, code="unreachable", kind="unavailable")
        case wit.ErrorCode_HttpRequestMethodInvalid() | wit.ErrorCode_HttpRequestUriInvalid():
            return Error("the host sends no such method or URL", code="bad-request", kind="invalid")
        case wit.ErrorCode_HttpRequestBodySize():
            message = "the body is too large, or differs from its content-length"
            return Error(message, code="bad-request", kind="invalid")
    return Error("the connection was lost; the reply is incomplete", code="cut", kind="unavailable")
