"""The line between a service and its child process: numbered values, as lines of JSON."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tidings.pipeline.send.calls import Supplies
from tidings.runtime.catalog import MAX_CACHED

# A line's number is the ticket of a call, or of its report. Or else it is one of these:
PULSE = -1  # "Are you there?", and its answer.
SUPPLIES = -2  # What the calls after it need.
CLOCK = -3  # How far the parent's clock is ahead of the machine's.
RENDERED = -5  # From the child: the ticket of a slow message that is ready, and how long it took.
NO_SUPPLIES = Supplies({}, b"")
FLUSH_AT = 32  # Lines, so that the other side is at work on the first while the last are written.

Lines = list[tuple[int, Raw]]  # Raw, so that one bad value fails alone.

_encoder = msgspec.json.Encoder()
_decode_lines = msgspec.json.Decoder(tuple[int, Raw]).decode_lines


def restocked(old: Supplies, new: Supplies) -> Supplies:
    """Both sides apply this, and so agree on what the child has."""
    return replace(new, templates=(old.templates if len(old.templates) < MAX_CACHED else {}) | new.templates)


class Pipe(asyncio.Protocol):
    def __init__(self, received: Callable[[Lines], None], lost: Callable[[], None]) -> None:
        self._received, self._lost = received, lost
        self._incoming = bytearray()
        self._outgoing: list[bytes] = []
        self._transport: asyncio.Transport | None = None

    def send(self, number: int, value: object) -> None:
        self._outgoing.append(_encoder.encode((number, value)))
        if len(self._outgoing) == 1:
            asyncio.get_running_loop().call_soon(self.flush)
        elif len(self._outgoing) == FLUSH_AT:
            self.flush()

    def send_now(self, lines: list[tuple[int, Any]]) -> None:
        """All of them, or none if one cannot be encoded."""
        self._outgoing.append(_encoder.encode_lines(lines)[:-1])
        self.flush()

    def flush(self) -> None:
        lines, self._outgoing = self._outgoing, []
        if lines and self._transport and not self._transport.is_closing():
            self._transport.write(b"\n".join([*lines, b""]))

    def close(self) -> None:
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._lost()

    def data_received(self, data: bytes) -> None:
        whole, end, rest = data.rpartition(b"\n")
        if not end:
            self._incoming += data
            return
        lines, self._incoming = self._incoming + whole, bytearray(rest)
        self._received(_decode_lines(lines))
