"""One accepted WebSocket, and the ways in which it can end."""

import asyncio
from contextlib import suppress


class Link:
    def __init__(self, socket, transport):
        self.socket = socket
        self.transport = transport
        self.retired = False
        self.silent = False
        # A client may answer a frame from /_/raw, which the mock knows nothing about.
        self.got_raw = False
        # By frame id: the frame, and the future for its ack's code.
        self.unacked = {}
        self.closing = None

    @property
    def usable(self):
        return not (self.retired or self.transport.is_closing())

    async def send(self, message):
        send = self.socket.send_str if isinstance(message, str) else self.socket.send_bytes
        with suppress(ConnectionError):
            await send(message)

    def expect(self, frame_id, frame):
        ack = asyncio.get_running_loop().create_future()
        self.unacked[frame_id] = frame, ack
        return ack

    async def cut(self):
        self.retired = True
        # Aborting throws away whatever has not reached the kernel.
        while not self.transport.is_closing() and self.transport.get_write_buffer_size():
            await asyncio.sleep(0.005)
        self.transport.abort()

    def close(self, after=0):
        async def close():
            await asyncio.sleep(after)
            await self.socket.close()

        self.retired = True
        self.closing = asyncio.create_task(close())

    def silence(self):
        self.retired = self.silent = True
