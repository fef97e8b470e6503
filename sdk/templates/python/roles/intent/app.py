from wit_world import exports
from wit_world.exports.intent import Outline, Proposal, Target


class Intent(exports.Intent):
    def propose(self, message: str) -> list[Proposal]:
        if not message.startswith("jot "):
            return []
        outline = Outline("list", message.removeprefix("jot ").title(), language=None)
        target = Target(required=[], hints=[], kind=None)
        return [Proposal("create", target, outline, tentative=False, extras=[])]

    def name_tab(self, kind: str, request: str) -> Outline | None:
        return None
