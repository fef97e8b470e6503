"""A provider for a made-up service, which streams JSON strings, one to a line, and then `null`."""

import json

from cas_sdk import Error, http
from wit_world import exports
from wit_world.imports import events
from wit_world.imports import provider_types as types


class Provider(exports.Provider):
    def generate(self, connection: types.Connection, request: types.Request) -> types.Finish:
        messages = [
            {"role": message.role.name.lower(), "text": part.value}
            for message in request.messages
            for part in message.parts
            if isinstance(part, types.Part_Text)
        ]
        body = {"model": request.model, "system": request.system, "messages": messages}
        response = http.post(f"{connection.endpoint}/chat", json=body)
        if not response.ok:
            raise Error(f"the service answered {response.status}: {response.text()}")
        reply = ""
        for piece in map(json.loads, response.lines()):
            if piece is None:
                return types.Finish(types.StopReason.END, "", None, [types.Part_Text(reply)], [])
            events.emit([types.Event_Text(piece)])
            reply += piece
        raise Error("the reply was cut short", kind="unavailable")

    def models(self, connection: types.Connection) -> list[types.Model]:
        return [self.describe(connection, "small")]

    def describe(self, connection: types.Connection, model: str) -> types.Model:
        return types.Model(model, context=None, abilities=[], extras=[])

    def health(self, connection: types.Connection) -> str:
        return http.get(f"{connection.endpoint}/health").text()

    def pull(self, connection: types.Connection, model: str) -> None:
        raise Error("this service has no models to download", kind="invalid")
