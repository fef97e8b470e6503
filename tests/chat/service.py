"""What the two services share: credentials, sockets, planned failures and the record of a run."""

import asyncio
import json
import secrets
import time
from contextlib import suppress

from aiohttp import WSMsgType, web

from link import Link

TICKET_SECONDS = 90


def now():
    return time.time_ns() // 1_000_000


def fresh(prefix):
    return prefix + secrets.token_hex(8)


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def json_object(text):
    """The object that a JSON string holds. None for everything else."""
    if isinstance(text, str):
        with suppress(ValueError):
            value = json.loads(text)
            return value if isinstance(value, dict) else None
    return None


def is_text(value):
    return isinstance(value, str) and value != ""


class RefusedError(Exception):
    """Ends a request with `response`. It has a `violation` when the client is to blame."""

    def __init__(self, response, violation=None):
        self.response = response
        self.violation = violation


class Service:
    """A subclass adds routes(), malformed(), push(link, said) and receive(link, message)."""

    def __init__(self, address, app_id, secret):
        self.address = address
        self.credentials = app_id, secret
        self.app_id = app_id
        self.links = []
        self.tickets = {}  # to the time at which each expires
        self.tokens = {}  # to whether each is still good
        self.failures = {"connect": [], "send": []}
        self.said = {}  # by message id, as first said
        self.pings = 0
        self.sent = []
        self.attempts = []
        self.acks = []
        self.violations = []

    @web.middleware
    async def guard(self, request, handler):
        try:
            return await handler(request)
        except RefusedError as refused:
            if refused.violation:
                self.violations.append(f"{request.path}: {refused.violation}")
            return refused.response
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
            self.violations.append(f"{request.method} {request.path}: no such route")
            raise

    def require(self, holds, violation):
        if not holds:
            raise RefusedError(self.malformed(), violation)

    def check(self, holds, violation):
        if not holds:
            self.violations.append(violation)
        return holds

    async def body(self, request, typed=True):
        self.require(
            not typed or request.content_type == "application/json", "Content-Type is not JSON"
        )
        body = None
        with suppress(UnicodeDecodeError):
            body = json_object((await request.read()).decode())
        self.require(body is not None, "the body is not a JSON object")
        return body

    def authenticate(self, app_id, secret, refusal):
        if (app_id, secret) != self.credentials:
            raise RefusedError(refusal, "wrong id or secret")

    def issue_token(self):
        token = fresh("t-")
        self.tokens[token] = True
        return token

    def authorize(self, token, refusal):
        if not self.tokens.get(token):
            # A client cannot know that a token was revoked until it tries it.
            raise RefusedError(refusal, None if token in self.tokens else "no token, or not ours")

    def issue_ticket(self, failure):
        # These three characters catch a client that does not encode the ticket, or does so twice.
        ticket = fresh("a+b/") + "="
        self.tickets[ticket] = 0 if failure == "expired" else now() + TICKET_SECONDS * 1000
        return ticket

    def redeem(self, ticket, refusal):
        if ticket not in self.tickets:
            raise RefusedError(refusal, "the ticket is used, or not ours")
        if self.tickets.pop(ticket) < now():
            raise RefusedError(refusal)

    def next_failure(self, what, answers):
        """Raises the next planned failure if `answers` has a response for it, or returns it."""
        how = self.failures[what].pop(0) if self.failures[what] else None
        if (what, how) == ("send", "expired"):
            self.tokens = dict.fromkeys(self.tokens, False)
        if how in answers:
            raise RefusedError(answers[how])
        return how

    def answer(self, request, failure, body):
        if failure == "lost" and request.transport:
            request.transport.abort()
        return web.json_response(body)

    def deliver(self, chat, text):
        self.sent.append({"chat": chat, "text": text, "at": now()})

    def usable_links(self):
        return [link for link in self.links if link.usable]

    async def greet(self, link):
        pass

    async def give_notice(self, link):
        link.close()

    async def accept(self, request):
        # Pings and close frames are answered here, so that a silent link can ignore them.
        socket = web.WebSocketResponse(autoping=False, autoclose=False)
        self.require(socket.can_prepare(request).ok, "not a WebSocket upgrade")
        await socket.prepare(request)
        link = Link(socket, request.transport)
        self.links.append(link)
        greeting = asyncio.create_task(self.greet(link))
        try:
            async for message in socket:
                if link.silent:
                    continue
                if message.type == WSMsgType.PING:
                    with suppress(ConnectionError):
                        await socket.pong(message.data)
                elif message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    await self.receive(link, message.data)
        finally:
            link.retired = True
            greeting.cancel()
        while link.silent and not link.transport.is_closing():
            await asyncio.sleep(0.1)
        return socket
