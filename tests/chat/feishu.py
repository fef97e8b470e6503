"""Feishu: the long connection, and the REST calls that a bot needs."""

import itertools
from urllib.parse import urlencode

from aiohttp import web

import feishu_frames as frames
from service import RefusedError, Service, dumps, fresh, is_text, json_object, now

BOT = "ou_bot"
CONFIG = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0, "PingInterval": 1}
BODY_BYTES = {"text": 150 * 1024, "post": 30 * 1024, "interactive": 30 * 1024}
SENDS_A_SECOND = 5
UUID_LENGTH = 50


def error(status, code, message):
    return web.json_response({"code": code, "msg": message}, status=status)


def bad_token():
    return error(400, 99991663, "invalid access token")


def too_fast():
    return error(429, 230020, "too many messages to this chat")


class Feishu(Service):
    def __init__(self, *args):
        super().__init__(*args)
        self.numbers = itertools.count(1)
        self.uuids = {}  # to the id of the message that each sent

    def routes(self):
        return [
            web.post("/callback/ws/endpoint", self.discover),
            web.get("/ws/v2", self.connect),
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self.token),
            web.get("/open-apis/bot/v3/info", self.bot_info),
            web.post("/open-apis/im/v1/messages", self.send),
            web.post("/open-apis/im/v1/messages/{parent}/reply", self.send),
        ]

    def malformed(self):
        return error(400, 230001, "invalid request parameter")

    async def discover(self, request):
        body = await self.body(request)
        unknown = error(200, 1000040345, "app_id or app_secret is invalid")
        self.authenticate(body.get("AppID"), body.get("AppSecret"), unknown)
        failure = self.next_failure(
            "connect",
            {"500": error(500, 1, "busy"), "rate": error(429, 1, "busy"), "gone": unknown},
        )
        ticket = self.issue_ticket(failure)
        query = {"device_id": fresh("d"), "service_id": frames.SERVICE_ID, "ticket": ticket}
        data = {"URL": f"ws://{self.address}/ws/v2?{urlencode(query)}", "ClientConfig": CONFIG}
        return self.answer(request, failure, {"code": 0, "msg": "", "data": data})

    async def connect(self, request):
        why = {
            "handshake-status": "514",
            "handshake-msg": "bad ticket",
            "handshake-autherrcode": "1000040343",
        }
        self.redeem(request.query.get("ticket"), web.Response(status=400, headers=why))
        return await self.accept(request)

    async def token(self, request):
        # The official SDK names no content type here.
        body = await self.body(request, typed=False)
        unknown = error(200, 10014, "app secret invalid")
        self.authenticate(body.get("app_id"), body.get("app_secret"), unknown)
        return web.json_response(
            {"code": 0, "msg": "ok", "tenant_access_token": self.issue_token(), "expire": 7200}
        )

    def authorize_bearer(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        self.authorize(token if scheme == "Bearer" else None, bad_token())

    async def bot_info(self, request):
        self.authorize_bearer(request)
        bot = {"open_id": BOT, "app_name": "Bot", "activate_status": 2}
        return web.json_response({"code": 0, "msg": "ok", "bot": bot})

    def addressee(self, request, body):
        if parent := request.match_info.get("parent"):
            self.require(parent in self.said, "a reply to no message")
            return self.said[parent].chat
        kind, receiver = request.query.get("receive_id_type"), body.get("receive_id")
        self.require(kind in ("chat_id", "open_id"), "receive_id_type is not chat_id or open_id")
        self.require(is_text(receiver), "no receive_id")
        return receiver if kind == "chat_id" else f"chat-{receiver}"

    async def send(self, request):
        self.attempts.append(now())
        self.authorize_bearer(request)
        body = await self.body(request)
        chat, kind, uuid = self.addressee(request, body), body.get("msg_type"), body.get("uuid", "")
        content = json_object(body.get("content"))
        self.require(is_text(kind) and kind in BODY_BYTES, "unknown msg_type")
        self.require(content is not None, "content is not a string that holds a JSON object")
        self.require(isinstance(uuid, str) and len(uuid) <= UUID_LENGTH, "uuid is no short string")
        text = content.get("text") if kind == "text" else body["content"]
        self.require(is_text(text), "content has no text")
        if len(await request.read()) > BODY_BYTES[kind]:
            raise RefusedError(error(400, 230025, "message too long"), "the body is too large")

        answers = {
            "500": error(500, 1, "internal error"),
            "rate": too_fast(),
            "expired": bad_token(),
            "gone": error(400, 230002, "the bot is not in this chat"),
        }
        failure = self.next_failure("send", answers)
        if not (message_id := self.uuids.get(uuid)):
            recent = [sent for sent in self.sent if sent["at"] > now() - 1000]
            if sum(sent["chat"] == chat for sent in recent) >= SENDS_A_SECOND:
                raise RefusedError(too_fast(), f"over {SENDS_A_SECOND} messages a second to {chat}")
            self.deliver(chat, text)
            message_id = fresh("om_")
            if uuid:
                self.uuids[uuid] = message_id
        data = {"message_id": message_id, "chat_id": chat, "msg_type": kind}
        return self.answer(request, failure, {"code": 0, "msg": "success", "data": data})

    def event(self, said):
        message = {
            "message_id": said.id,
            "create_time": str(said.at),
            "chat_id": said.chat,
            "chat_type": "group" if said.group else "p2p",
            "message_type": said.kind,
        }
        text = said.text
        if said.group:
            text = f"@_user_1 {text}"
            who, name = (BOT, "Bot") if said.mention else ("ou_other", "Other")
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": who}, "name": name}]
        message["content"] = dumps({"text": text} if said.kind == "text" else {"image_key": "img"})
        ids = {"open_id": said.sender, "user_id": fresh("u"), "union_id": fresh("on_")}
        header = {
            "event_id": fresh("e"),
            "event_type": "im.message.receive_v1",
            "create_time": str(said.at),
            "app_id": self.app_id,
            "tenant_key": "tenant",
        }
        event = {"sender": {"sender_id": ids, "sender_type": "user"}, "message": message}
        return {"schema": "2.0", "header": header, "event": event}

    async def push(self, link, said):
        headers = {"type": "event", "message_id": fresh("f"), "trace_id": fresh("t")}
        pieces = [
            frames.make(
                frames.DATA, next(self.numbers), {**headers, "sum": said.pieces, "seq": seq}, piece
            )
            for seq, piece in frames.split(dumps(self.event(said)).encode(), said.pieces)
        ]
        ack = link.expect(pieces[-1].SeqID, pieces[-1])
        for frame in pieces:
            await link.send(frame.SerializeToString())
        return ack

    async def receive(self, link, message):
        try:
            frame = frames.parse(message)
        except ValueError as wrong:
            self.violations.append(str(wrong))
            return
        if frame.method == frames.CONTROL:
            await self.receive_ping(link, frame)
        elif frame.SeqID in link.unacked:
            self.receive_ack(frame, *link.unacked.pop(frame.SeqID))
        else:
            self.check(link.got_raw, "an ack repeats, or is not for a frame that ends a message")

    async def receive_ping(self, link, frame):
        if self.check(("type", "ping") in frames.headers(frame), "a control frame is no ping"):
            self.check(frame.service == frames.SERVICE_ID, "a ping's service is not service_id")
            self.pings += 1
            pong = frames.make(frames.CONTROL, 0, {"type": "pong"}, dumps(CONFIG).encode())
            await link.send(pong.SerializeToString())

    def receive_ack(self, frame, pushed, ack):
        for name in "LogID", "service", "method":
            self.check(getattr(frame, name) == getattr(pushed, name), f"an ack changes {name}")
        headers = frames.headers(frame)
        echoed = sorted(header for header in headers if header[0] != "biz_rt")
        self.check(echoed == sorted(frames.headers(pushed)), "an ack changes the headers")
        payload = json_object(frame.payload.decode(errors="replace")) or {}
        code = payload.get("code")
        self.check(code in (200, 500), "an ack's payload has no code of 200 or 500")
        # The official SDK leaves the time out when its handler fails.
        timed = dict(headers).get("biz_rt", "").isdigit()
        self.check(timed or code != 200, "an ack has no biz_rt in milliseconds")
        self.acks.append({"headers": sorted(key for key, _ in headers), "payload": payload})
        ack.set_result(code)
