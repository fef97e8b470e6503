"""A channel for a made-up chat service."""

from typing import Any

from cas_sdk import Error, http, inbox
from wit_world import exports
from wit_world.exports.channel import Account, Post


class Channel(exports.Channel):
    def listen(self, account: Account) -> None:
        checked(http.get(f"{account.endpoint}/me"))
        inbox.connected()
        while True:
            # The service holds this request open until it has messages, or for 20 seconds.
            for it in checked(http.get(f"{account.endpoint}/messages?wait=20")):
                inbox.deliver(
                    id=it["id"],
                    sender=it["sender"],
                    chat=it["chat"],
                    text=it.get("text"),
                    is_group=it["group"],
                )

    def send(self, account: Account, post: Post) -> None:
        body = {"id": post.id, "chat": post.chat, "text": post.text}
        checked(http.post(f"{account.endpoint}/messages", json=body))


def checked(response: http.Response) -> Any:
    if response.ok:
        return response.json()
    if response.status in (401, 403):
        raise Error("the service has refused the token", code="unauthorised", kind="denied")
    message = f"the service has answered HTTP {response.status}"
    # cas gives up on a post after `invalid`, and tries again after any other kind.
    is_passing = response.status == 429 or response.status >= 500
    raise Error(message, kind="unavailable" if is_passing else "invalid")
