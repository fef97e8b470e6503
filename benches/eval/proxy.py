"""The proxy between one run of an agent and the model's server.

It records every exchange, counts tokens, enforces the limits and adds the key.
"""

import contextlib
import http.client
import json
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from exchange import Exchange, Json

# Statuses that say nothing about the agent. llama.cpp answers 500 to a malformed tool call, and
# any server answers 400 to a prompt that is too long, so those two count against the agent.
OUTAGES = {301, 302, 307, 308, 401, 402, 403, 404, 408, 429, 502, 503, 504, 529}
REPLY_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True)
class Provider:
    base_url: str
    key: str = field(default="", repr=False)

    def redact(self, data: bytes) -> bytes:
        """Some servers quote the key in an error."""
        return data.replace(self.key.encode(), b"[key]") if self.key else data


@dataclass(frozen=True)
class Limits:
    """For one agent on one task."""

    requests: int
    seconds: float
    reply_tokens: int | None


class Proxy(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, provider: Provider, limits: Limits) -> None:
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.provider, self.limits = provider, limits
        self.deadline = time.monotonic() + limits.seconds
        self.exchanges: list[Exchange] = []
        self.limit_reached: str | None = None
        self.open_sockets: set[socket.socket] = set()
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def must_stop(self) -> bool:
        if not self.seconds_left():
            self.limit_reached = self.limit_reached or "time"
        return self.limit_reached is not None

    def admit(self, request: Json) -> Exchange | None:
        """Count a request and adjust it for the server, or return None if it is over a limit."""
        with self.changed:
            if sum(it.status not in OUTAGES for it in self.exchanges) >= self.limits.requests:
                self.limit_reached = self.limit_reached or "requests"
            if self.must_stop():
                return None
            self.exchanges.append(exchange := Exchange(request))
        if request.get("stream"):
            options = request.get("stream_options") or {}
            request["stream_options"] = {**options, "include_usage": True}
        if most := self.limits.reply_tokens:
            for name in [it for it in REPLY_LIMIT_FIELDS if it in request] or ["max_tokens"]:
                request[name] = min(request.get(name) or most, most)
        return exchange

    @contextlib.contextmanager
    def forward(self, path: str, body: bytes | None) -> Iterator[http.client.HTTPResponse]:
        """Send a request to the server. A redirect is not followed, since it would get the key."""
        url = urlsplit(self.provider.base_url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {"Content-Type": "application/json", "User-Agent": "cas-eval"}
        if self.provider.key:
            headers["Authorization"] = f"Bearer {self.provider.key}"
        target = url.path.rstrip("/") + path + (f"?{url.query}" if url.query else "")
        with contextlib.closing(kind(url.netloc, timeout=30)) as connection:
            connection.connect()
            upstream = connection.sock
            upstream.settimeout(None)  # finish() ends a request that outlasts the run
            with self.changed:
                self.open_sockets.add(upstream)
            try:
                connection.request("GET" if body is None else "POST", target, body, headers)
                with connection.getresponse() as response:
                    yield response
            finally:
                with self.changed:
                    self.open_sockets.discard(upstream)
                    self.changed.notify_all()

    def finish(self, grace: float) -> None:
        """Stop serving. Open requests have `grace` seconds to end, and so to report their usage."""
        self.shutdown()
        with self.changed:
            self.changed.wait_for(lambda: not self.open_sockets, grace)
            for upstream in self.open_sockets:
                with contextlib.suppress(OSError):
                    upstream.shutdown(socket.SHUT_RDWR)
            self.changed.wait_for(lambda: not self.open_sockets, 5)

    def outage(self) -> str | None:
        """Why the run says nothing about the agent, if the server failed its last request."""
        for last in self.exchanges[-1:]:
            if last.status in OUTAGES or (last.status is None and self.limit_reached != "time"):
                return f"{last.status or 'no answer'}: {last.error[:300]}"
        return None


class Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self.relay("/models", None, Exchange({}))
        else:
            self.refuse(404, f"the evaluation does not serve {self.path}")

    def do_POST(self) -> None:
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            request = None
        if self.path != "/v1/chat/completions":
            self.refuse(404, f"the evaluation does not serve {self.path}")
        elif not isinstance(request, dict):
            self.refuse(400, "the body must be a JSON object, with a Content-Length")
        elif exchange := self.server.admit(request):
            self.relay("/chat/completions", json.dumps(request).encode(), exchange)
        else:
            self.refuse(400, f"this run has reached its limit of {self.server.limit_reached}")

    def relay(self, path: str, body: bytes | None, exchange: Exchange) -> None:
        started = time.monotonic()
        try:
            with self.server.forward(path, body) as response:
                exchange.status = response.status
                self.start_reply(response.status, response.headers)
                self.relay_body(response, exchange)
                exchange.seconds = time.monotonic() - started
            self.send_chunk(b"")
        except (OSError, http.client.HTTPException) as error:
            exchange.error = f"{type(error).__name__}: {error}"
            exchange.seconds = time.monotonic() - started
            self.close_connection = True
            if exchange.status is None:
                self.refuse(502, f"the model's server did not answer: {error}")

    def relay_body(self, response: http.client.HTTPResponse, exchange: Exchange) -> None:
        redact = self.server.provider.redact
        if response.status == 200 and response.headers.get_content_type() == "text/event-stream":
            for line in map(redact, response):
                exchange.absorb(line.removeprefix(b"data:"))
                self.send_chunk(line)
        elif body := redact(response.read()):
            exchange.absorb(body)
            if response.status != 200:
                exchange.error = body.decode(errors="replace")
            self.send_chunk(body)

    def start_reply(self, status: int, headers: http.client.HTTPMessage) -> None:
        self.send_response(status)
        for name in ("Content-Type", "Retry-After"):
            if value := headers[name]:
                self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        with contextlib.suppress(ConnectionError):
            self.end_headers()

    def send_chunk(self, data: bytes) -> None:
        # An agent may hang up before the usage, which comes last and must still be read.
        with contextlib.suppress(ConnectionError):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def refuse(self, status: int, message: str) -> None:
        body = json.dumps({"error": {"message": message}}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
