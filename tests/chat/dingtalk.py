"""DingTalk: Stream mode, and the REST calls that a bot needs."""

import asyncio

from aiohttp import web

from service import RefusedError, Service, dumps, fresh, is_text, json_object, now

BOT_TOPIC = "/v1.0/im/bot/messages/get"
TEXT_MEMBERS = {"sampleText": ["content"], "sampleMarkdown": ["title", "text"]}
# The mock's assumption: no source that it was written from gives the service's limit.
PARAM_BYTES = 15_000
NOTICE_SECONDS = 10
PING_SECONDS = 10


def error(status, code, message):
    body = {"requestid": fresh("r"), "code": code, "message": message}
    return web.json_response(body, status=status)


def bad_token():
    # Users' logs of the live service show 400 for this, though the official SDK looks for 401.
    return error(400, "InvalidAuthentication", "invalid access token")


def outages():
    return {"500": error(500, "system.error", "busy"), "rate": error(429, "Throttling", "too fast")}


def frame(kind, topic, data, **headers):
    headers |= {"topic": topic, "contentType": "application/json", "time": str(now())}
    return {"specVersion": "1.0", "type": kind, "headers": headers, "data": dumps(data)}


class DingTalk(Service):
    def routes(self):
        return [
            web.post("/v1.0/gateway/connections/open", self.open),
            web.get("/connect", self.connect),
            web.post("/v1.0/oauth2/accessToken", self.token),
            web.post("/v1.0/robot/oToMessages/batchSend", self.send_direct),
            web.post("/v1.0/robot/groupMessages/send", self.send_group),
            web.post("/robot/sendBySession", self.send_by_session),
        ]

    def malformed(self):
        return error(400, "invalidParameter", "invalid parameter")

    async def open(self, request):
        if "application/json" not in request.headers.get("Accept", ""):
            xml = web.Response(text="<response/>", content_type="application/xml")
            raise RefusedError(xml, "Accept is not application/json")
        body = await self.body(request)
        unknown = error(401, "authFailed", "authentication failed")
        self.authenticate(body.get("clientId"), body.get("clientSecret"), unknown)
        topics = body.get("subscriptions")
        self.require(
            isinstance(topics, list) and {"type": "CALLBACK", "topic": BOT_TOPIC} in topics,
            "no subscription to bot messages",
        )
        failure = self.next_failure("connect", {**outages(), "gone": unknown})
        opened = {"endpoint": f"ws://{self.address}/connect", "ticket": self.issue_ticket(failure)}
        return self.answer(request, failure, opened)

    async def connect(self, request):
        self.redeem(request.query.get("ticket"), error(401, "authFailed", "bad ticket"))
        return await self.accept(request)

    async def token(self, request):
        body = await self.body(request)
        unknown = error(400, "invalidClientIdOrSecret", "invalid client id or secret")
        self.authenticate(body.get("appKey"), body.get("appSecret"), unknown)
        return web.json_response({"accessToken": self.issue_token(), "expireIn": 7200})

    async def outgoing(self, request):
        """The body of a proactive send, and its text."""
        self.attempts.append(now())
        self.authorize(request.headers.get("x-acs-dingtalk-access-token"), bad_token())
        body = await self.body(request)
        key, param = body.get("msgKey"), json_object(body.get("msgParam"))
        self.require(body.get("robotCode") == self.app_id, "robotCode is not the client id")
        self.require(is_text(key) and key in TEXT_MEMBERS, "unknown msgKey")
        self.require(param is not None, "msgParam is not a string that holds a JSON object")
        self.require(len(body["msgParam"].encode()) <= PARAM_BYTES, "msgParam is too large")
        for member in TEXT_MEMBERS[key]:
            self.require(is_text(param.get(member)), f"msgParam has no {member}")
        return body, param[TEXT_MEMBERS[key][-1]]

    async def send_direct(self, request):
        body, text = await self.outgoing(request)
        users = body.get("userIds")
        self.require(isinstance(users, list) and users and all(map(is_text, users)), "no userIds")
        failure = self.next_failure("send", {"500": outages()["500"], "expired": bad_token()})
        if failure not in ("rate", "gone"):
            for user in users:
                self.deliver(f"chat-{user}", text)
        outcome = {
            "processQueryKey": fresh("q"),
            "invalidStaffIdList": users if failure == "gone" else [],
            "flowControlledStaffIdList": users if failure == "rate" else [],
        }
        return self.answer(request, failure, outcome)

    async def send_group(self, request):
        body, text = await self.outgoing(request)
        chat = body.get("openConversationId")
        direct = [said.chat for said in self.said.values() if not said.group]
        self.require(is_text(chat) and chat not in direct, "openConversationId is not a group's")
        gone = error(400, "resource.not.found", "no such conversation")
        failure = self.next_failure("send", {**outages(), "expired": bad_token(), "gone": gone})
        self.deliver(chat, text)
        return self.answer(request, failure, {"processQueryKey": fresh("q")})

    async def send_by_session(self, _request):
        self.attempts.append(now())
        expired = web.json_response({"errcode": 300001, "errmsg": "the session has expired"})
        raise RefusedError(expired, "the session webhook was used after its stated expiry")

    async def ask(self, link, kind, topic, data):
        message_id = fresh("f")
        pushed = frame(kind, topic, data, messageId=message_id)
        ack = link.expect(message_id, pushed)
        await link.send(dumps(pushed))
        return ack

    async def greet(self, link):
        ack = await self.ask(link, "SYSTEM", "ping", {"opaque": fresh("o")})
        await asyncio.wait([ack], timeout=PING_SECONDS)
        self.check(ack.done() or not link.usable, "a ping was not acked")

    async def give_notice(self, link):
        link.close(after=NOTICE_SECONDS)
        await link.send(dumps(frame("SYSTEM", "disconnect", {"reason": "connection is expired"})))

    async def push(self, link, said):
        data = {
            "msgId": said.id,
            "createAt": said.at,
            "conversationId": said.chat,
            "conversationType": "2" if said.group else "1",
            "senderStaffId": said.sender,
            "senderId": f"$:opaque:{said.sender}",
            "senderNick": "User",
            "senderCorpId": "corp",
            "isAdmin": False,
            "robotCode": self.app_id,
            "chatbotUserId": "$:opaque:bot",
            "sessionWebhook": f"http://{self.address}/robot/sendBySession?session={fresh('s')}",
            "sessionWebhookExpiredTime": said.at - 1000,
        }
        if said.group:
            who = data["chatbotUserId"] if said.mention else "$:opaque:other"
            data["conversationTitle"] = "Group"
            data |= {"isInAtList": said.mention, "atUsers": [{"dingtalkId": who}]}
        if said.kind == "text":
            data |= {"msgtype": "text", "text": {"content": f" {said.text}"}}
        else:
            data |= {"msgtype": "picture", "content": {"downloadCode": "img"}}
        return await self.ask(link, "CALLBACK", BOT_TOPIC, data)

    async def receive(self, link, message):
        body = json_object(message) or {}
        headers = body.get("headers")
        if not self.check(isinstance(headers, dict), "a frame is not JSON text with headers"):
            return
        message_id = str(headers.get("messageId") or "")
        if message_id not in link.unacked:
            # The official SDK acks the disconnect notice, which has no id.
            for_notice = link.closing and not message_id
            self.check(link.got_raw or for_notice, "an ack repeats, or echoes no known messageId")
            return
        pushed, ack = link.unacked.pop(message_id)
        code, data = body.get("code"), json_object(body.get("data"))
        self.check(code in (200, 404, 500), "an ack has no code of 200, 404 or 500")
        self.check(headers.get("contentType") == "application/json", "an ack has no contentType")
        self.check(isinstance(body.get("message"), str), "an ack has no message")
        self.check(data is not None, "an ack's data is not a string that holds a JSON object")
        if pushed["type"] == "SYSTEM":
            echoed = code == 200 and data == json_object(pushed["data"])
            self.pings += self.check(echoed, "a ping's ack does not echo its data with code 200")
        else:
            # Without `message`, which is free text: the official SDK leaves it empty.
            self.acks.append({"code": code, "headers": sorted(headers), "data": data})
        ack.set_result(code)
