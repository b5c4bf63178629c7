"""The far side of an `http` provider. It notes every call, and answers as the fault in force says."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httptools
import msgspec
from msgspec import Struct

from tidings.drill.site import LOOPBACK

RETRY_AFTER = 2


class Call(Struct, gc=False):
    at: float
    provider: str
    serial: int  # Of the message, which carries it as its text.
    taken: bool = True  # It reached its recipient, whether or not we said so.
    answered: bool = False


class _Content(Struct):
    text: str


class _Data(Struct):
    content: _Content


class _Body(Struct):
    data: _Data


_decode = msgspec.json.Decoder(_Body).decode


class Exchange:
    """A call that awaits its answer. Left alone, it hangs."""

    def __init__(self, call: Call, transport: asyncio.Transport) -> None:
        self.call, self._transport = call, transport

    def accept(self, after: float = 0) -> None:
        asyncio.get_running_loop().call_later(after, self._answer, "200 OK")

    def fail(self) -> None:
        self.call.taken = False
        self._answer("503 Service Unavailable")

    def throttle(self) -> None:
        self.call.taken = False
        self._answer(f"429 Too Many Requests\r\nretry-after: {RETRY_AFTER}")

    def drop(self) -> None:
        self._transport.abort()

    def _answer(self, head: str) -> None:
        if not self._transport.is_closing():
            self.call.answered = True
            self._transport.write(f"HTTP/1.1 {head}\r\ncontent-length: 0\r\n\r\n".encode())


def healthy(exchange: Exchange) -> None:
    """Each call takes a moment, so that a crash finds some in flight and a race has room to show."""
    exchange.accept(after=random.uniform(0, 0.02))


class Provider:
    def __init__(self) -> None:
        self.url = ""
        self.calls: list[Call] = []
        self.behave: Callable[[Exchange], None] = healthy


class _Connection(asyncio.Protocol):
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._parser = httptools.HttpRequestParser(self)
        self._path = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: asyncio.Transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        data = _decode(self._body).data
        call = Call(time.time(), self._path[1:].decode(), int(data.content.text))
        self._path = self._body = b""
        self._provider.calls.append(call)
        self._provider.behave(Exchange(call, self._transport))


@asynccontextmanager
async def fake_provider() -> AsyncIterator[Provider]:
    """It plays any number of providers: the path of a URL is the name of one."""
    provider = Provider()
    server = await asyncio.get_running_loop().create_server(lambda: _Connection(provider), LOOPBACK, 0, backlog=2048)
    provider.url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
    try:
        yield provider
    finally:
        server.close()
