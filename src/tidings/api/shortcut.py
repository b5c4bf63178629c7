"""Answers an ordinary single send without ASGI, whose layers cost more than accepting and sending it.

It passes on what intake answers. A request that is unusual, or malformed, is handed to the route untouched.
"""

import asyncio
from functools import lru_cache, partial
from typing import Any

import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from tidings.api.access import SEND, Gate
from tidings.api.errors import response_for
from tidings.api.notifications import apply_headers
from tidings.model.notifications import Accepted, SendRequest
from tidings.model.parsing import decode
from tidings.model.problems import Problem
from tidings.pipeline.accepting.intake import Intake

PATH = b"/v1/notifications"
LARGEST = 64 * 1024
BODY_SECONDS = 0.1  # A body that takes longer is the route's to time.

_encode = msgspec.json.Encoder().encode


class _Cycle:
    """As much of uvicorn's own as it needs to queue a pipelined request behind this one, and to stop gracefully."""

    response_started = response_complete = disconnected = False
    keep_alive = True
    message_event = asyncio.Event()  # Set when the client leaves, and never awaited.


class Shortcut(HttpToolsProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        state = self.config.app.state  # type: ignore[union-attr]
        self._gate: Gate = state.gate
        self._intake: Intake | None = state.intake
        self._fields: dict[bytes, bytes] = {}
        self._body: bytes | None = None  # So far, of a request that uvicorn has not been told of.
        self._patience: asyncio.TimerHandle | None = None

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._body is not None and self._patience is None:
            self._patience = self.loop.call_later(BODY_SECONDS, self._hand_over)

    def connection_lost(self, exc: Exception | None) -> None:
        self._take_body()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._hand_over()
        super().shutdown()

    def on_headers_complete(self) -> None:
        if self._intake and self.url == PATH and self._is_ordinary():
            self._body = b""
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._body is None:
            super().on_body(body)
        else:
            self._body += body

    def on_message_complete(self) -> None:
        if self._body is None or not self._submit(self._body):
            self._hand_over()
            super().on_message_complete()

    @property
    def is_holding(self) -> bool:
        return self._body is not None

    def _is_ordinary(self) -> bool:
        self._fields = fields = dict(self.headers)
        parser = self.parser
        return (
            (self.cycle is None or self.cycle.response_complete)
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (self.expect_100_continue or self.flow.write_paused or parser.should_upgrade())
            and len(fields) == len(self.headers)
            and 0 < int(fields.get(b"content-length", 0)) <= LARGEST
            and self._gate.is_known(fields.get(b"authorization", b"").decode("latin-1"), SEND)
        )

    def _submit(self, body: bytes) -> bool:
        assert self._intake
        try:
            request = decode(body, SendRequest)
            apply_headers(request, self._fields.get(b"idempotency-key"), self._fields.get(b"traceparent"))
        except Problem:
            return False
        self._take_body()
        self.cycle = cycle = _Cycle()  # type: ignore[assignment]
        self._intake.submit([request]).add_done_callback(partial(self._answer, cycle))
        return True

    def _answer(self, cycle: _Cycle, done: asyncio.Future[list[Accepted | Problem]]) -> None:
        result = done.exception() or done.result()[0]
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
        if (body := self._take_body()) is not None:
            super().on_headers_complete()
            super().on_body(body)

    def _take_body(self) -> bytes | None:
        if self._patience:
            self._patience.cancel()
        body, self._body, self._patience = self._body, None, None
        return body


@lru_cache(maxsize=4)  # The server's own headers change once a second.
def _lines(headers: tuple[tuple[bytes, bytes], ...]) -> bytes:
    return b"".join([b"%s: %s\r\n" % each for each in headers])
