"""A scripted model that speaks OpenAI's Chat Completions on loopback.

    with Model([Call("bash", {"command": "ls"}), "Done."]) as model:
        subprocess.run([cas, "--agent", "-p", "list it"], env=os.environ | model.environment())
        print(model.tool_results())

Each request gets the next reply. When there is none left, it gets `FALLBACK`.
"""

import json
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import TCPServer, ThreadingMixIn
from typing import Any

NAME = "scripted"
FALLBACK = "The script has ended."
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A reply that calls one tool."""

    tool: str
    arguments: Json


Reply = str | Call


class Model(ThreadingMixIn, HTTPServer):
    """Serves `replies` inside a `with` block, and keeps the body of each request in `requests`."""

    daemon_threads = True

    def __init__(self, replies: Iterable[Reply] = ()) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies = deque(replies)
        self.requests: list[Json] = []

    def server_bind(self) -> None:
        # HTTPServer would look up this machine's name, which can take half a minute on macOS.
        TCPServer.server_bind(self)

    def __enter__(self) -> "Model":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def environment(self) -> dict[str, str]:
        """Returns the variables that make cas use this model."""
        url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        return {"CAS_PROVIDER": "openai-compatible", "CAS_BASE_URL": url, "CAS_MODEL": NAME}

    def tool_results(self) -> list[str]:
        """Returns the tool results in the last request, oldest first."""
        messages = self.requests[-1]["messages"] if self.requests else []
        return [str(message["content"]) for message in messages if message["role"] == "tool"]

    def answer(self, request: Json) -> tuple[Json, str]:
        """Returns the next message and its finish reason."""
        self.requests.append(request)
        reply = self.replies.popleft() if self.replies else FALLBACK
        if isinstance(reply, str):
            return {"role": "assistant", "content": reply}, "stop"
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call-{len(self.requests)}", "type": "function"}
        return {"role": "assistant", "tool_calls": [call | {"function": function}]}, "tool_calls"


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        if self.path != "/v1/models":
            return self.send_error(404)
        self.send("application/json", json.dumps({"data": [{"id": NAME, "object": "model"}]}))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/chat/completions":
            return self.send_error(404)
        request = json.loads(body)
        message, reason = self.server.answer(request)
        part = "delta" if request.get("stream") else "message"
        choice = {"index": 0, part: message, "finish_reason": reason}
        reply = json.dumps({"model": NAME, "choices": [choice], "usage": USAGE})
        if request.get("stream"):
            self.send("text/event-stream", f"data: {reply}\n\ndata: [DONE]\n\n")
        else:
            self.send("application/json", reply)

    def send(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the requests out of the tests' output."""
