"""Bounds what a client can make us wait for, or hold, before a route has its request. Uvicorn bounds neither."""

import asyncio

from tidings import descriptors
from tidings.api.http.heads import CheckedHeads
from tidings.model.problems import Problem, TooSlow, Unavailable

HEAD_SECONDS = 10
MAX_HEAD = 64 * 1024


class HeadTooLarge(Problem):
    status, code = 431, "head_too_large"


class BoundedHttp(CheckedHeads):
    """A request that arrives in one piece, as nearly all do, sets no timer."""

    _deadline: asyncio.TimerHandle | None = None
    _in_head = False
    _head_bytes = 0
    _ended = False  # Whether the last bytes to arrive completed a request.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Uvicorn times a connection's silence only after its first reply.
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)
        if descriptors.is_reserved(transport.get_extra_info("socket").fileno()):
            self.refuse(Unavailable(descriptors.RUN_OUT))

    def connection_lost(self, exc: Exception | None) -> None:
        self._clear_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._ended = False
        super().data_received(data)
        if self._in_head:
            # What came with the end of the request before is not all this one's.
            self._head_bytes += 0 if self._ended else len(data)
            if self._head_bytes > MAX_HEAD:
                self.refuse(HeadTooLarge(f"The URL and headers are over {MAX_HEAD // 1024} KB. Send less in them."))
        elif self.cycle is not None and not self.cycle.response_complete:
            self._clear_deadline()  # Its route times the body.
            return
        if self._deadline is None and not self.transport.is_closing():
            late = self._in_head or not self._ended
            self._deadline = self.loop.call_later(HEAD_SECONDS if late else self.timeout_keep_alive, self._give_up)

    def on_message_begin(self) -> None:
        self._in_head, self._head_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_head = False
        self._clear_deadline()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._ended = True
        self._clear_deadline()
        super().on_message_complete()

    def _clear_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _give_up(self) -> None:
        if self._in_head:
            self.refuse(TooSlow(f"The headers are arriving too slowly. Send them within {HEAD_SECONDS} seconds."))
        self.transport.close()
