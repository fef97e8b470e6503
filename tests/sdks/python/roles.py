"""The roles that a class fills."""

from cas_sdk import Error, http, inbox, intents, providers
from wit_world import exports
from wit_world.exports import advisor, channel, intent, runner
from wit_world.imports import events
from wit_world.imports import provider_types as provider


class Advisor(exports.Advisor):
    def advise(self, occasion: advisor.Occasion) -> str | None:
        return f"a note on {occasion.action}" if "advise me" in occasion.message else None


class Channel(exports.Channel):
    """No case can start a channel, so this shows only that it fits its world."""

    def listen(self, account: channel.Account) -> None:
        inbox.connected()

    def send(self, account: channel.Account, post: channel.Post) -> None:
        http.post(account.endpoint, body=post.text)


class Intent(exports.Intent):
    def propose(self, message: str) -> list[intent.Proposal]:
        verb, _, title = message.partition(" ")
        action = {"launch": "run", "jot": "create", "bin": "close"}.get(verb)
        if action is None:
            return []
        outline = intent.Outline("document", title, language=None) if verb == "jot" else None
        proposal = intents.proposal(action, outline)
        proposal.target.required = [title] if verb == "bin" else []
        return [proposal]

    def name_tab(self, kind: str, request: str) -> intent.Outline:
        return intent.Outline(kind, f"About {request}", language=None)


class Runner(exports.Runner):
    def recognise(self, source: runner.Source) -> runner.Language | None:
        return runner.Language("awk", "awk") if source.content.startswith("BEGIN") else None

    def plan(self, source: runner.Source) -> runner.Launch:
        if "system" in source.content:
            raise Error("no subprocesses", kind="invalid")
        support, env = [("data.txt", "1")], [("LC_ALL", "C")]
        return runner.Launch("awk", "main.awk", support, ["awk"], ["-f", "main.awk"], env, [])


class Provider(exports.Provider):
    """Echoes some requests, so that the cases see what was sent. Its endpoint answers the rest."""

    def generate(
        self, connection: provider.Connection, request: provider.Request
    ) -> provider.Finish:
        parts = request.messages[-1].parts
        prompt = "\n".join(it.value for it in parts if isinstance(it, provider.Part_Text))
        if prompt == "crash":
            raise RuntimeError("the provider gave up")
        if "[echo]" in prompt:
            pieces = [prompt]
        elif prompt == "effort?":
            pieces = [providers.effort(request) or "none"]
        elif prompt == "héllo":
            pieces = [f"{request.system}|{prompt}|{request.max_output_tokens}"]
        else:
            pieces = http.post(f"{connection.endpoint}/chat", json={"model": request.model}).lines()
        for piece in pieces:
            events.emit([provider.Event_Text(piece)])
        usage = provider.Usage(3, 4, 0, 0, None, [])
        return provider.Finish(provider.StopReason.END, "", usage, [], [])

    def models(self, connection: provider.Connection) -> list[provider.Model]:
        return [self.describe(connection, "small")]

    def describe(self, connection: provider.Connection, model: str) -> provider.Model:
        return provider.Model(model, None, [], [])

    def health(self, connection: provider.Connection) -> str:
        return "well"

    def pull(self, connection: provider.Connection, model: str) -> None:
        raise Error("it has nothing to download", kind="invalid")
