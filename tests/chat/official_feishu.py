"""official_feishu.py URL APP_ID SECRET: an echo bot on Feishu's own SDK, until stdin closes."""

import json
import uuid

import lark_oapi as lark
from lark_oapi.api.im.v1 import CreateMessageRequest, CreateMessageRequestBody

import official

url, app_id, secret = official.start()
rest = lark.Client.builder().app_id(app_id).app_secret(secret).domain(url).build()


def own_id():
    request = lark.BaseRequest.builder().http_method(lark.HttpMethod.GET)
    request.uri("/open-apis/bot/v3/info").token_types({lark.AccessTokenType.TENANT})
    return json.loads(rest.request(request.build()).raw.content)["bot"]["open_id"]


def echo(message):
    if message.message_type != "text":
        return
    text = json.loads(message.content)["text"]
    if message.chat_type == "group":
        bot = own_id()
        keys = [mention.key for mention in message.mentions if mention.id.open_id == bot]
        if not keys:
            return
        text = text.replace(keys[0], "", 1).strip()
    body = CreateMessageRequestBody.builder().receive_id(message.chat_id).msg_type("text")
    body.content(json.dumps({"text": f"echo: {text}"}, ensure_ascii=False)).uuid(str(uuid.uuid4()))
    request = CreateMessageRequest.builder().receive_id_type("chat_id").request_body(body.build())
    response = rest.im.v1.message.create(request.build())
    if not response.success():
        raise RuntimeError(f"{response.code}: {response.msg}")


events = lark.EventDispatcherHandler.builder("", "")
events.register_p2_im_message_receive_v1(lambda data: official.later(echo, data.event.message))
lark.ws.Client(app_id, secret, lark.LogLevel.WARNING, events.build(), domain=url).start()
