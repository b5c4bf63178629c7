"""Single requests from ready-made bytes. A general HTTP client would take a core from the service."""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing

from bench.harness.processes import Failure
from tidings.drill.site import LOOPBACK

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")


def post(path: str, headers: Mapping[str, str], body: bytes, *, length: int | None = None) -> bytes:
    """`length` is for a body that has blanks yet to be filled."""
    fields = {"host": LOOPBACK, "content-type": "application/json", "content-length": length or len(body), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body


async def send_each(
    port: int, requests: Iterable[bytes], connections: int, on_reply: Callable[[bytes], object] = len
) -> None:
    """Each connection has one request out at a time."""
    loop, remaining = asyncio.get_running_loop(), iter(requests)

    async def connection() -> None:
        transport, client = await loop.create_connection(lambda: _Client(remaining, on_reply), LOOPBACK, port)
        with closing(transport):
            await client.done

    async with asyncio.timeout(3600):
        await asyncio.gather(*(connection() for _ in range(connections)))


class _Client(asyncio.Protocol):
    def __init__(self, requests: Iterator[bytes], on_reply: Callable[[bytes], object]) -> None:
        self.done = asyncio.get_running_loop().create_future()
        self._requests, self._on_reply = requests, on_reply
        self._received = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        self._send_next()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.done.done():
            self.done.set_exception(exc or Failure("The service closed a connection."))

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, ended, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not ended or (length and len(body) < int(length[1])):
            return
        if not head.startswith(b"HTTP/1.1 2"):
            raise Failure(f"A request was refused: {self._received.decode()}")  # It reaches `connection_lost`.
        self._on_reply(body)
        self._send_next()

    def _send_next(self) -> None:
        self._received = b""
        if request := next(self._requests, None):
            self._transport.write(request)
        else:
            self.done.set_result(None)
