"""A model on loopback that streams a prepared reply, over Chat Completions or Responses."""

import contextlib
import functools
import json
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def words(count: int) -> list[str]:
    """Plain prose, in paragraphs of 50 words."""
    return [f"w{i}" + ("\n\n" if i % 50 == 49 else " ") for i in range(count - 1)] + ["THEEND"]


def sse(data: object, event: str | None = None) -> bytes:
    """One server-sent event as one HTTP chunk."""
    text = data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))
    body = ((f"event: {event}\n" if event else "") + f"data: {text}\n\n").encode()
    return b"%x\r\n%s\r\n" % (len(body), body)


def chat_events(parts: list[str]) -> Iterator[bytes]:
    def chunk(delta: dict[str, str], finish: str | None = None, **extra: object) -> bytes:
        head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return sse({**head, "choices": [choice], **extra})

    usage = {"prompt_tokens": 10, "completion_tokens": len(parts), "total_tokens": 10 + len(parts)}
    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"content": part}) for part in parts)
    yield chunk({}, "stop", usage=usage)
    yield sse("[DONE]")


def responses_events(parts: list[str]) -> Iterator[bytes]:
    def event(kind: str, **fields: object) -> bytes:
        return sse({"type": f"response.{kind}", **fields}, f"response.{kind}")

    item: dict[str, object] = {"type": "message", "id": "m1", "role": "assistant", "content": []}
    done = {**item, "content": [{"type": "output_text", "text": "".join(parts)}]}
    usage = {"input_tokens": 10, "output_tokens": len(parts), "total_tokens": 10 + len(parts)}
    yield event("created", response={"id": "r1"})
    yield event("output_item.added", output_index=0, item=item)
    for part in parts:
        yield event("output_text.delta", item_id="m1", output_index=0, content_index=0, delta=part)
    yield event("output_item.done", output_index=0, item=done)
    yield event("completed", response={"id": "r1", "usage": usage})


APIS = {"/v1/chat/completions": chat_events, "/v1/responses": responses_events}


@functools.cache
def rendered(path: str, count: int) -> bytes:
    return b"".join(APIS[path](words(count)))


@dataclass(frozen=True)
class Request:
    size: int  # of the body, in bytes
    received: float  # by time.perf_counter


class Mock(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.chunks = 1
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, chunks: int) -> None:
        """Forget the requests so far, and answer the next with `chunks` words."""
        self.chunks, self.requests = chunks, []
        for path in APIS:
            rendered(path, chunks)  # now, not while the clock runs


class Handler(BaseHTTPRequestHandler):
    server: Mock
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        if self.path not in APIS or "Content-Length" not in self.headers:
            self.send_error(411 if self.path in APIS else 404)
            return
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(Request(len(body), time.perf_counter()))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(rendered(self.path, self.server.chunks))
        self.wfile.write(b"0\r\n\r\n")
