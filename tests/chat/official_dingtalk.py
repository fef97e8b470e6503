"""official_dingtalk.py URL APP_ID SECRET: an echo bot on DingTalk's own SDK, until stdin closes."""

import asyncio
import importlib
import json
import logging
import os

import requests

import official

url, app_id, secret = official.start()
# The SDK reads this as it is imported.
os.environ["DINGTALK_OPENAPI_ENDPOINT"] = url
sdk = importlib.import_module("dingtalk_stream")


class Client(sdk.DingTalkStreamClient):
    def get_host_ip(self):
        # The SDK's own version connects a socket to a public address.
        return "127.0.0.1"


class Handler(sdk.ChatbotHandler):
    async def process(self, callback):
        official.later(echo, sdk.ChatbotMessage.from_dict(callback.data))
        return sdk.AckMessage.STATUS_OK, None


def echo(message):
    if message.message_type != "text" or message.is_in_at_list is False:
        return
    param = json.dumps({"content": f"echo: {message.text.content.strip()}"}, ensure_ascii=False)
    if message.conversation_type == "2":
        path, to = "groupMessages/send", {"openConversationId": message.conversation_id}
    else:
        path, to = "oToMessages/batchSend", {"userIds": [message.sender_staff_id]}
    requests.post(
        f"{url}/v1.0/robot/{path}",
        headers={"x-acs-dingtalk-access-token": client.get_access_token()},
        json={"robotCode": message.robot_code, "msgKey": "sampleText", "msgParam": param, **to},
        timeout=10,
    ).raise_for_status()


def hurried(seconds, result=None, sleep=asyncio.sleep):
    """The SDK has no setting for its pauses of 3 and 10 seconds before it reconnects."""
    return sleep(0.2 if seconds in (3, 10) else seconds, result)


asyncio.sleep = hurried
# A logger of our own is quiet below warnings, where the SDK's would print each ticket.
client = Client(sdk.Credential(app_id, secret), logging.getLogger("dingtalk"))
client.register_callback_handler(sdk.ChatbotMessage.TOPIC, Handler())
client.start_forever()
