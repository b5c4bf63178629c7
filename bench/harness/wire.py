"""Single requests from ready-made bytes. A general HTTP client would take a core from the service."""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping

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
    remaining = iter(requests)

    async def connection() -> None:
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        try:
            for request in remaining:
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                length = _LENGTH.search(head)
                body = await reader.readexactly(int(length[1])) if length else b""
                if not head.startswith(b"HTTP/1.1 2"):
                    raise Failure(f"A request was refused: {(head + body).decode()}")
                on_reply(body)
        finally:
            writer.close()

    async with asyncio.timeout(3600):
        await asyncio.gather(*(connection() for _ in range(connections)))
