"""Tests of the evaluation itself, with pi and a scripted model: scripts/eval --self-test

If CAS_BIN exists, cas is tested too.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from exchange import Json
from mock_model import sse

KEY = "key-for-the-self-test"
TASK = """
kind = "create-file"
level = "easy"
prompt = "Create done.txt."
keep = ["kept.txt"]
check = "has yes done.txt"
files = { "kept.txt" = "kept" }
solution = { script = "echo yes > done.txt" }
"""


class ScriptedModel(ThreadingHTTPServer):
    """Has the agent run `commands`, one in each reply, and then says that it is done."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.commands: list[str] = []
        self.status, self.stalls = 200, False
        self.keys: list[str] = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply(self, request: Json) -> tuple[Json, str]:
        step = sum(message["role"] == "assistant" for message in request["messages"])
        if step >= len(self.commands):
            return {"content": "Done."}, "stop"
        tools = [tool["function"] for tool in request["tools"]]
        shell = next(it for it in tools if "command" in it["parameters"].get("required", []))
        call = {"name": shell["name"], "arguments": json.dumps({"command": self.commands[step]})}
        calls = [{"index": 0, "id": f"call{step}", "type": "function", "function": call}]
        return {"tool_calls": calls}, "tool_calls"


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.append(self.headers["Authorization"])
        if self.server.status != 200:
            self.send_response(self.server.status)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"message": f"{KEY} is wrong"}}).encode())
            return
        if self.server.stalls:
            self.server.closing.wait()
            return
        delta, finish = self.server.reply(request)
        events: list[object] = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        ]
        if request["stream_options"]["include_usage"]:
            events.append({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 7}})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"".join(map(sse, [*events, "[DONE]"])) + b"0\r\n\r\n")


class EvaluationTest(unittest.TestCase):
    def setUp(self) -> None:
        self.base = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for split in ("development", "held-out"):
            (self.base / split).mkdir()
            (self.base / split / "task.toml").write_text(TASK)
        self.model = self.enterContext(ScriptedModel())
        self.addCleanup(self.model.shutdown)
        self.addCleanup(self.model.closing.set)

    def evaluate(self, *words: str, status: int = 0) -> str:
        argv = [sys.executable, str(Path(__file__).parent), "--model", "scripted", *words]
        argv += ["--base-url", f"http://127.0.0.1:{self.model.server_port}/v1"]
        argv += ["--tasks-from", str(self.base), "--out", str(self.base / "out")]
        done = subprocess.run(
            argv, env=os.environ | {"EVAL_API_KEY": KEY}, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def saved(self, name: str, agent: str = "pi") -> str:
        return (self.base / "out/development/task" / agent / name).read_text()

    def assert_result(self, agent: str = "pi", **expected: object) -> None:
        result = json.loads(self.saved("result.json", agent))
        actual = {name: result[name] for name in expected}
        self.assertEqual(actual, expected, self.saved("transcript.md", agent)[-3000:])

    def test_each_agent_has_the_same_tools_and_is_counted_alike(self) -> None:
        agents = ["pi", "cas"] if Path(os.environ["CAS_BIN"]).is_file() else ["pi"]
        tools = "python -V && pytest --version && node -v && rg -V && git status"
        self.model.commands = [f"{tools} && echo yes > done.txt"]
        self.evaluate(*agents)
        for agent in agents:
            self.assert_result(agent, solved=True, requests=2, input_tokens=200, output_tokens=14)
            self.assertIn("+yes", self.saved("transcript.md", agent))

    def test_a_claim_of_success_solves_nothing(self) -> None:
        self.assertIn("0 of 1", self.evaluate("pi"))

    def test_changing_a_kept_file_fails_the_task(self) -> None:
        self.model.commands = ["echo yes | tee done.txt kept.txt"]
        self.evaluate("pi")
        self.assert_result(solved=False)

    def test_the_agent_cannot_reach_the_key_the_tasks_or_the_server(self) -> None:
        self.model.commands = [
            "env",
            f"[ ! -e {self.base} ] && ! (: </dev/tcp/127.0.0.1/{self.model.server_port}) "
            "&& echo yes > done.txt",
        ]
        self.evaluate("pi")
        self.assert_result(solved=True)
        self.assertEqual(set(self.model.keys), {f"Bearer {KEY}"})
        self.assertNotIn(KEY, self.saved("exchanges.jsonl"))

    def test_a_run_stops_at_the_limit_of_requests(self) -> None:
        self.model.commands = ["true"] * 9
        self.evaluate("pi", "--max-requests", "3")
        self.assert_result(limit_reached="requests", requests=3)
        self.assertEqual(len(self.model.keys), 3)

    def test_a_run_stops_at_the_limit_of_time(self) -> None:
        self.model.stalls = True
        self.evaluate("pi", "--max-seconds", "5")
        self.assert_result(limit_reached="time", solved=False)

    def test_an_outage_is_not_a_result_and_finished_runs_are_not_repeated(self) -> None:
        self.assertNotIn("Held-out", self.evaluate("pi"))
        self.model.status = 401
        self.assertIn("[key] is wrong", self.evaluate("pi", "--held-out", status=1))
        self.model.status, self.model.keys = 200, []
        self.assertIn("Held-out", self.evaluate("pi", "--held-out"))
        self.assertEqual(len(self.model.keys), 1)
        self.assertIn("other settings", self.evaluate("pi", "--max-requests", "2", status=2))

    def test_a_check_that_always_passes_is_reported(self) -> None:
        (self.base / "development/task.toml").write_text(TASK.replace("has yes done.txt", "true"))
        self.assertIn("passes on the untouched", self.evaluate("--check", status=1))
