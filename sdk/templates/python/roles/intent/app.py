from cas_sdk.intents import Outline, Proposal, proposal
from wit_world import exports


class Intent(exports.Intent):
    def propose(self, message: str) -> list[Proposal]:
        if not message.startswith("jot "):
            return []
        outline = Outline("list", message.removeprefix("jot ").title(), language=None)
        return [proposal("create", outline)]

    def name_tab(self, kind: str, request: str) -> Outline | None:
        return None
