"""The programs that are compared, and how each is pointed at the mock model."""

import json
import platform
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    """One row. Arguments, variables and files may use @URL@, @WORK@ and @PROMPT@."""

    name: str
    binary: Path  # the peer is skipped if this is missing
    oneshot: list[str]  # arguments for one headless prompt
    tui: list[str] = field(default_factory=list)  # arguments for the interactive UI
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # by path under HOME
    installation: Path | None = None  # what counts as installed, if more than the binary
    first_start: bool = False  # also timed from a new HOME

    def argv(self, arguments: list[str], values: dict[str, str]) -> list[str]:
        return [str(self.binary), *(fill(argument, values) for argument in arguments)]

    def variables(self, values: dict[str, str]) -> dict[str, str]:
        return {name: fill(value, values) for name, value in self.env.items()}

    def write_files(self, home: Path, values: dict[str, str]) -> None:
        for name, content in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(fill(content, values))


def fill(text: str, values: dict[str, str]) -> str:
    """Replace each @NAME@ with its value."""
    for name, value in values.items():
        text = text.replace(f"@{name}@", value)
    return text


CAS_ENV = {"CAS_PROVIDER": "openai-compatible", "CAS_BASE_URL": "@URL@", "CAS_MODEL": "mock"}

NPM_CPUS = {"x86_64": "x64", "aarch64": "arm64"}
CODEX_CONFIG = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { apps = false, plugins = false, daemon_updates = false, in_app_updates = false }
model_providers.mock = { name = "mock", base_url = "@URL@", wire_api = "responses" }
projects."@WORK@".trust_level = "trusted"
"""

AICHAT_CLIENT = {
    "type": "openai-compatible",
    "name": "mock",
    "api_base": "@URL@",
    "api_key": "mock",
    "models": [{"name": "mock"}],
}
# JSON is YAML.
AICHAT_CONFIG = json.dumps({"model": "mock:mock", "clients": [AICHAT_CLIENT]})


def pi(root: Path, model: str, context: int) -> Peer:
    """pi, set up for a model whose window is `context` tokens."""
    settings = {"defaultProvider": "mock", "defaultModel": model}
    provider = {
        "baseUrl": "@URL@",
        "api": "openai-completions",
        "apiKey": "mock",
        "models": [{"id": model, "contextWindow": context}],
    }
    return Peer(
        "pi",
        root / "pi/node_modules/.bin/pi",
        oneshot=["-p", "@PROMPT@"],
        env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
        files={
            ".pi/agent/settings.json": json.dumps(settings),
            ".pi/agent/models.json": json.dumps({"providers": {"mock": provider}}),
        },
        installation=root / "pi/node_modules",
    )


def search_path(root: Path) -> str:
    """The PATH of a peer."""
    return f"{root}/node/bin:{root}/tools/bin:/usr/local/bin:/usr/bin:/bin"


def peers(root: Path, cas: Path) -> list[Peer]:
    """Every peer, in the order of a round. `root` is where scripts/peers installed them."""
    machine = platform.machine()
    codex = root / f"codex/node_modules/@openai/codex-linux-{NPM_CPUS.get(machine, machine)}"
    return [
        Peer("cas", cas, oneshot=["-p", "@PROMPT@"], env=CAS_ENV, first_start=True),
        Peer(
            "cas-agent", cas, oneshot=["-p", "@PROMPT@", "--agent"], env=CAS_ENV, first_start=True
        ),
        Peer(
            "codex",
            codex / f"vendor/{machine}-unknown-linux-musl/bin/codex",
            oneshot=["exec", "@PROMPT@"],
            tui=["--no-daemon"],
            files={".codex/config.toml": CODEX_CONFIG},
            installation=codex,
        ),
        pi(root, "mock", 200_000),
        Peer(
            "aichat",
            root / "aichat/bin/aichat",
            oneshot=["@PROMPT@"],
            files={".config/aichat/config.yaml": AICHAT_CONFIG},
        ),
    ]
