"""The agents that are compared, and one run of one of them."""

import functools
import hashlib
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from exchange import Exchange
from mock_model import Mock
from peer_table import CAS_ENV, Peer, pi
from proxy import Limits, Provider, Proxy
from sandbox import MODEL_URL, Sandbox

# Where the agents are in the sandbox. pi puts this path in its prompt, so it must not vary.
INSTALLED = Path("/opt")
WARM_UP_LIMITS = Limits(requests=5, seconds=900, reply_tokens=None)


class AgentError(Exception):
    """An agent does not work at all."""


@dataclass(frozen=True)
class Run:
    exchanges: list[Exchange]
    seconds: float
    exit_code: int | None  # None if it was stopped at a limit
    limit_reached: str | None
    outage: str | None
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Agent:
    peer: Peer  # with the paths that it has in the sandbox
    program: Path  # the file whose content tells one version from another
    mount: tuple[Path, Path]  # the agent's installation, outside the sandbox and inside

    @property
    def name(self) -> str:
        return self.peer.name

    @functools.cached_property
    def digest(self) -> str:
        with self.program.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def run(self, sandbox: Sandbox, prompt: str, provider: Provider, limits: Limits) -> Run:
        values = {"URL": MODEL_URL, "PROMPT": prompt}
        self.peer.write_files(sandbox.home, values)
        argv, variables = self.peer.argv(self.peer.oneshot, values), self.peer.variables(values)
        out, err = sandbox.base / "stdout", sandbox.base / "stderr"
        with (
            out.open("wb") as stdout,
            err.open("wb") as stderr,
            sandbox.running(argv, variables, [self.mount], stdout, stderr) as (process, listener),
        ):
            started, proxy = time.monotonic(), Proxy(listener, provider, limits)
            exit_code = wait(process, proxy)
            seconds = time.monotonic() - started
            process.kill()
            proxy.finish(grace=min(proxy.seconds_left(), 10))
        said, complained = (path.read_text(errors="replace") for path in (out, err))
        limit, outage = proxy.limit_reached, proxy.outage()
        return Run(proxy.exchanges, seconds, exit_code, limit, outage, said, complained)

    def warm_up(self, base: Path, peers: Path) -> Path:
        """Return a home directory in which the agent has done its first-start work.

        The run is in another project and with a mock model, so no task can see or pay for it.
        """
        sandbox = Sandbox(base, peers, project="warm-up")
        sandbox.create_repository({})
        sandbox.require_nesting()
        with Mock() as mock:
            run = self.run(sandbox, "Say hello.", Provider(mock.url), WARM_UP_LIMITS)
            mock.shutdown()
        if run.exit_code != 0 or not run.exchanges:
            raise AgentError(f"{self.name} fails with a mock model: {run.stderr.strip()[-1000:]}")
        shutil.rmtree(sandbox.project)
        return sandbox.home


def wait(process: subprocess.Popen[bytes], proxy: Proxy) -> int | None:
    while process.poll() is None and not proxy.must_stop():
        time.sleep(0.02)
    return None if proxy.limit_reached else process.returncode


def cas_agent(name: str, binary: Path, model: str, context: int) -> Agent:
    arguments = ["-p", "@PROMPT@", "--agent", "--autonomy", "run"]
    variables = CAS_ENV | {"CAS_MODEL": model, "CAS_CONTEXT": str(context)}
    inside = INSTALLED / "cas/bin/cas"
    return Agent(Peer(name, inside, oneshot=arguments, env=variables), binary, (binary, inside))


def pi_agent(peers: Path, model: str, context: int) -> Agent:
    lock = peers / "pi/node_modules/.package-lock.json"
    return Agent(pi(INSTALLED, model, context), lock, (peers / "pi", INSTALLED / "pi"))
