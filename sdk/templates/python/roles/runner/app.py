from wit_world import exports
from wit_world.exports.runner import Language, Launch, Source


class Runner(exports.Runner):
    def recognise(self, source: Source) -> Language | None:
        is_awk = source.tag == "awk" or source.name.endswith(".awk")
        return Language("awk", "awk") if is_awk else None

    def plan(self, source: Source) -> Launch | None:
        if self.recognise(source) is None:
            return None
        return Launch(
            language="awk",
            file="main.awk",
            support=[],
            programs=["awk"],
            args=["-f", "main.awk"],
            env=[],
            extras=[],
        )
