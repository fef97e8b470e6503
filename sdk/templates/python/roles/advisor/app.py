from wit_world import exports
from wit_world.exports.advisor import Occasion


class Advisor(exports.Advisor):
    def advise(self, occasion: Occasion) -> str | None:
        return "Answer in one sentence." if occasion.action == "chat" else None
