"""Answers an ordinary single send without ASGI, whose layers cost more than accepting and sending it.

It knows one plain form of request, and passes on what intake answers. Bytes of any other form, or with any fault,
are given untouched to uvicorn's parser and so to the route.
"""

import asyncio
import re
from functools import lru_cache, partial
from typing import Any

import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from tidings.api.http.access import SEND, Gate
from tidings.api.http.errors import response_for
from tidings.api.http.protocol import BoundedHttp
from tidings.api.routes.notifications import apply_headers
from tidings.model.notifications import Accepted, SendRequest
from tidings.model.parsing import decode
from tidings.model.problems import Problem
from tidings.pipeline.accept.intake import Intake

LARGEST_HEAD, LARGEST = 8 * 1024, 64 * 1024
BODY_SECONDS = 0.1  # A body that takes longer is the route's to time.

_HEAD = re.compile(rb"POST /v1/notifications HTTP/1\.1\r\n((?:[A-Za-z0-9-]++: [!-~][ -~]*+(?<! )\r\n)++)\r\n")
_FIELD = re.compile(rb"([^:]+): ([^\r]+)\r\n")
_UNUSUAL = frozenset({b"expect", b"proxy-connection", b"transfer-encoding", b"upgrade"})

_encode = msgspec.json.Encoder().encode


class _Cycle:
    """As much of uvicorn's own as it needs to queue a pipelined request behind this one, and to stop gracefully."""

    response_started = response_complete = disconnected = False
    keep_alive = True
    message_event = asyncio.Event()  # Set when the client leaves, and never awaited.


class Shortcut(BoundedHttp):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        state = self.config.app.state  # type: ignore[union-attr]
        self._gate: Gate = state.gate
        self._intake: Intake | None = state.intake
        self._between_requests = True  # As far as uvicorn's parser knows.
        self._held = b""  # A request whose body is still coming.
        self._patience: asyncio.TimerHandle | None = None

    def data_received(self, data: bytes) -> None:
        held = self._release() if self._held else b""
        # A body in more than two pieces is the route's, so that no trickle is read over and over.
        if not (self._is_free() and self._take(held + data, may_hold=not held)):
            super().data_received(held + data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._hand_over()
        super().shutdown()

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._between_requests = self.parser.should_keep_alive() and not self.parser.should_upgrade()
        super().on_message_complete()

    def _is_free(self) -> bool:
        is_answered = self.cycle is None or self.cycle.response_complete
        return self._between_requests and is_answered and not self.flow.write_paused

    def _take(self, data: bytes, *, may_hold: bool) -> bool:
        if not (self._intake and (head := _HEAD.match(data, 0, LARGEST_HEAD))):
            return False
        lines = _FIELD.findall(head[1])
        fields = {name.lower(): value for name, value in lines}
        if len(fields) < len(lines) or not self._is_ordinary(fields):
            return False
        body, length = data[head.end() :], int(fields[b"content-length"])
        self._unset_keepalive_if_required()
        self._clear_deadline()
        if len(body) < length <= LARGEST and may_hold:
            self._held, self._patience = data, self.loop.call_later(BODY_SECONDS, self._hand_over)
            return True
        if not len(body) == length <= LARGEST:
            return False
        try:
            request = decode(body, SendRequest)
            apply_headers(request, fields.get(b"idempotency-key"), fields.get(b"traceparent"))
        except Problem:
            return False
        if not self._intake.bodies.take(length, length):
            return False
        self.cycle = cycle = _Cycle()  # type: ignore[assignment]
        self._intake.submit([request], length).add_done_callback(partial(self._answer, cycle, length))
        return True

    def _is_ordinary(self, fields: dict[bytes, bytes]) -> bool:
        length = fields.get(b"content-length", b"")
        return (
            _UNUSUAL.isdisjoint(fields)
            and b"host" in fields
            and fields.get(b"connection", b"keep-alive").lower() == b"keep-alive"
            and length.isdigit()
            and len(length) < 10
            and self._gate.is_known(fields.get(b"authorization", b"").decode(), SEND)
        )

    def _answer(self, cycle: _Cycle, length: int, done: asyncio.Future[list[Accepted | Problem]]) -> None:
        assert self._intake
        self._intake.bodies.give_back(length)
        [result] = done.result()
        if isinstance(result, Accepted):
            status, body, closes = 202, _encode(result), not cycle.keep_alive
            own = b"content-length: %d\r\ncontent-type: application/json\r\n" % len(body)
        else:
            response = response_for(result)
            status, body, own = response.status_code, bytes(response.body), _lines(tuple(response.raw_headers))
            closes = not cycle.keep_alive or (b"connection", b"close") in response.raw_headers
        cycle.response_started = cycle.response_complete = True
        if self.transport.is_closing():
            return
        end = b"\r\n" if cycle.keep_alive else b"connection: close\r\n\r\n"
        usual = _lines(tuple(self.server_state.default_headers))
        self.transport.write(b"".join([STATUS_LINE[status], usual, own, end, body]))
        if closes:
            self.transport.close()
        self.on_response_complete()

    def _hand_over(self) -> None:
        if held := self._release():
            super().data_received(held)

    def _release(self) -> bytes:
        if self._patience:
            self._patience.cancel()
        held, self._held, self._patience = self._held, b"", None
        return held


@lru_cache(maxsize=4)  # The server's own headers change once a second.
def _lines(headers: tuple[tuple[bytes, bytes], ...]) -> bytes:
    return b"".join([b"%s: %s\r\n" % each for each in headers])
