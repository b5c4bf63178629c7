"""The far side of the `http` provider and of webhooks, on a real socket."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

SECRET = "whsec_dGlkaW5ncy10ZXN0LXNlY3JldC0wMTIzNDU2Nzg5"
HANG = "hang"  # Answer only once `release` is called.
DROP = "drop"  # Take the message and close the connection without a word.


@dataclass
class Call:
    at: int
    headers: dict
    body: bytes
    answer: object = None

    @property
    def type(self):
        return json.loads(self.body)["type"]

    @property
    def data(self):
        return json.loads(self.body)["data"]


class Gateway:
    """`answer` is a status, (status, headers[, text]), HANG or DROP, or a function from a call's data to one."""

    def __init__(self, clock):
        self.clock = clock
        self.answer = 200
        self.calls = []
        self.hanging = 0
        self._released = asyncio.Event()

    @property
    def taken(self):
        """The data of each call that was answered with success, in order of arrival."""
        return [call.data for call in self.calls if call.answer == 200]

    @property
    def texts(self):
        return [data["content"]["text"] for data in self.taken]

    def provider(self, **settings):
        return {"type": "http", "url": self.url, "secret": SECRET, **settings}

    def release(self, answer=200):
        self._answer_on_release = answer
        self._released.set()
        self._released = asyncio.Event()
        self.hanging = 0

    @asynccontextmanager
    async def down(self):
        """Refuse connections. The port stays bound meanwhile, so that it cannot become someone else's."""
        port = self._runner.addresses[0][1]
        await self._runner.cleanup()
        try:
            with socket.socket() as held:
                held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                held.bind(("127.0.0.1", port))
                yield
        finally:
            await self._listen(port)

    async def __aenter__(self):
        await self._listen(0)
        return self

    async def __aexit__(self, *_):
        self.release()
        await self._runner.cleanup()

    async def _listen(self, port):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/"

    async def _handle(self, request):
        call = Call(self.clock.now(), dict(request.headers), await request.content.read())
        self.calls.append(call)
        call.answer = self.answer(call.data) if callable(self.answer) else self.answer
        if call.answer == HANG:
            self.hanging += 1
            await self._released.wait()
            call.answer = self._answer_on_release
        if call.answer == DROP:
            request.transport.close()
            return web.Response()
        parts = call.answer if isinstance(call.answer, tuple) else (call.answer,)
        return web.Response(**dict(zip(("status", "headers", "text"), parts, strict=False)))
