"""The line between a service and its sidecar: numbered values, as lines of JSON."""

import asyncio
import sys
from collections.abc import Callable
from typing import cast

import msgspec
from msgspec import Raw

# Calls go through in slices, so that the first are on the wire, and then settled, while the last are rendered.
SLICE = 16

Lines = list[tuple[int, Raw]]  # Raw, so that one bad value fails alone.

_encode = msgspec.json.Encoder().encode
_decode_lines = msgspec.json.Decoder(tuple[int, Raw]).decode_lines


class Pipe(asyncio.Protocol):
    def __init__(
        self, received: Callable[[Lines], None], lost: Callable[[], None], at_a_time: int = sys.maxsize
    ) -> None:
        """`received` is given at most `at_a_time` values in each turn of the event loop."""
        self._received, self._lost, self._at_a_time = received, lost, at_a_time
        self._incoming = bytearray()
        self._unread: Lines = []
        self._outgoing: list[bytes] = []

    def send(self, serial: int, value: object) -> None:
        self._outgoing.append(_encode((serial, value)))
        if len(self._outgoing) == 1:
            asyncio.get_running_loop().call_soon(self._flush)
        elif len(self._outgoing) == 2 * SLICE:
            self._flush()

    def close(self) -> None:
        self._lost = lambda: None
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._unread = []
        self._lost()

    def data_received(self, data: bytes) -> None:
        whole, end, rest = data.rpartition(b"\n")
        if not end:
            self._incoming += data
            return
        lines, self._incoming = self._incoming + whole, bytearray(rest)
        was_idle = not self._unread
        self._unread += _decode_lines(lines)
        if was_idle:
            self._read_some()

    def _read_some(self) -> None:
        some, self._unread = self._unread[: self._at_a_time], self._unread[self._at_a_time :]
        if self._unread:
            asyncio.get_running_loop().call_soon(self._read_some)
        if some:
            self._received(some)

    def _flush(self) -> None:
        lines, self._outgoing = self._outgoing, []
        if lines and not self._transport.is_closing():
            self._transport.write(b"\n".join([*lines, b""]))
