"""The tool role, filled by the functions that have `@tool`."""

import json

from wit_world.exports import tool as wit

from ._manifest import match_manifest
from ._shapes import check
from .errors import Error
from .tools import Call, Output, handlers


class Tool:
    def __init__(self) -> None:
        match_manifest("tool", handlers)

    def run(self, call: wit.Call) -> wit.Output:
        try:
            args = json.loads(call.arguments)
        except ValueError as cause:
            raise Error(f"bad arguments: {cause}", kind="invalid") from None
        if not isinstance(args, dict):
            raise Error("bad arguments: they must be a JSON object", kind="invalid")
        result = handlers[call.name](Call(call.name, args, call.room))
        if not isinstance(result, Output):
            check(result, str, f"the result of {call.name}")
            result = Output(result)
        images = [wit.Image(image.media_type, image.data) for image in result.images]
        data = None if result.data is None else json.dumps(result.data, allow_nan=False)
        return wit.Output(result.text, images, data, result.summary)
