"""The routes under /_/, by which a test plays the users and the network. All POST, all JSON.

say    {id, sender, text, group?, mention?, kind?, pieces?, drop_before_ack?} -> {acked, code}
raw    {text} or {hex}: one WebSocket message, as it is
drop   {how: cut | close | notice | silence}, to every usable connection
fail   {what: connect | send, count, how: 500 | rate | expired | lost | gone}
state  {} -> {connections, open, pings, tokens, sent, attempts, acks, violations}

The first three wait for a connection, and answer 504 if none comes.
"""

import asyncio
import time
from dataclasses import dataclass, field

from aiohttp import web

from service import now

CONNECTION_SECONDS = 60
ACK_SECONDS = 3


@dataclass
class Said:
    id: str
    sender: str
    text: str = ""
    group: str | None = None
    mention: bool = True
    kind: str = "text"
    pieces: int = 1
    drop_before_ack: bool = False
    at: int = field(default_factory=now)

    @property
    def chat(self):
        return self.group or f"chat-{self.sender}"


def one_of(value, *choices):
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {choices}")
    return value


async def connected(service):
    deadline = time.monotonic() + CONNECTION_SECONDS
    while not (links := service.usable_links()):
        if time.monotonic() > deadline:
            raise TimeoutError("no client connected")
        await asyncio.sleep(0.01)
    return links


async def say(service, body):
    said = Said(**body)
    one_of(said.kind, "text", "image")
    link = (await connected(service))[-1]
    said.at = service.said.setdefault(said.id, said).at
    ack = await service.push(link, said)
    if said.drop_before_ack:
        await link.cut()
    else:
        await asyncio.wait([ack], timeout=ACK_SECONDS)
    return {"acked": ack.done(), "code": ack.result() if ack.done() else None}


async def raw(service, body):
    message = body["text"] if "text" in body else bytes.fromhex(body["hex"])
    link = (await connected(service))[-1]
    link.got_raw = True
    await link.send(message)
    return {}


async def drop(service, body):
    how = one_of(body["how"], "cut", "close", "notice", "silence")
    for link in await connected(service):
        match how:
            case "cut":
                await link.cut()
            case "close":
                link.close()
            case "notice":
                await service.give_notice(link)
            case "silence":
                link.silence()
    return {}


async def fail(service, body):
    how = one_of(body["how"], "500", "rate", "expired", "lost", "gone")
    service.failures[body["what"]] = [how] * body.get("count", 1)
    return {}


async def state(service, _body):
    return {
        "connections": len(service.links),
        "open": len(service.usable_links()),
        "pings": service.pings,
        "tokens": len(service.tokens),
        "sent": service.sent,
        "attempts": service.attempts,
        "acks": service.acks,
        "violations": service.violations,
    }


def routes(service):
    def route(action):
        async def handle(request):
            try:
                return web.json_response(await action(service, await request.json()))
            except (KeyError, TypeError, ValueError) as error:
                return web.json_response({"error": repr(error)}, status=400)
            except TimeoutError as error:
                return web.json_response({"error": str(error)}, status=504)

        return web.post(f"/_/{action.__name__}", handle)

    return [route(action) for action in (say, raw, drop, fail, state)]
