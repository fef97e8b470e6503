"""mock.py feishu|dingtalk APP_ID SECRET: a strict stand-in for a chat service, on loopback.

Prints its base URL and serves until stdin closes. Tests steer it through control.py's routes.
"""

import asyncio
import os
import socket
import sys

from aiohttp import web

import control
from dingtalk import DingTalk
from feishu import Feishu

SERVICES = {"feishu": Feishu, "dingtalk": DingTalk}


async def serve(name, app_id, secret):
    listener = socket.create_server(("127.0.0.1", 0))
    service = SERVICES[name](f"127.0.0.1:{listener.getsockname()[1]}", app_id, secret)
    # Far above the services' limits, so that an oversized message gets their answer.
    app = web.Application(middlewares=[service.guard], client_max_size=64 << 20)
    app.add_routes([*service.routes(), *control.routes(service)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    print(f"http://{service.address}", flush=True)
    await asyncio.to_thread(sys.stdin.buffer.read)
    # An orderly shutdown would wait for the sockets that are silent on purpose.
    os._exit(0)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in SERVICES:
        sys.exit(__doc__)
    asyncio.run(serve(*sys.argv[1:]))
