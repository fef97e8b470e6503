"""Serving a local model with llama.cpp."""

import contextlib
import http.client
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from proxy import Provider

PORT = 18081  # always free, since the caller has a network namespace of its own
START_SECONDS = 600


class ServerError(Exception):
    """The model's server failed, so a run says nothing about the agent."""


def is_ready() -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=5)
    with contextlib.closing(connection), contextlib.suppress(OSError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextlib.contextmanager
def serving(gguf: Path, context: int, threads: int | None, log: Path) -> Iterator[Provider]:
    argv = ["llama-server", "--model", str(gguf), "--alias", gguf.stem, "--jinja"]
    argv += ["--host", "127.0.0.1", "--port", str(PORT), "--parallel", "1"]
    argv += ["--ctx-size", str(context), "--temp", "0", "--seed", "1", "--cache-ram", "2048"]
    if threads:
        argv += ["--threads", str(threads)]
    with log.open("wb") as output:
        server = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise ServerError(f"llama-server did not start. See {log}.")
            time.sleep(0.2)
        yield Provider(f"http://127.0.0.1:{PORT}/v1")
    finally:
        server.kill()
        server.wait()
