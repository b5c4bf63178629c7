"""The child process's own side. It renders calls while their claims are being synced, and makes them when told to."""

import asyncio
import gc
import os
import pickle
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable

import msgspec
import structlog
import uvloop
from msgspec import Raw

from tidings.config import Settings
from tidings.logs import configure_logs
from tidings.model.time import Clock
from tidings.pipeline.sending.calling import LocalCaller
from tidings.pipeline.sending.calls import Call, Report, Supplies, call_failed, not_called
from tidings.pipeline.sending.pipe import FORGET, NO_SUPPLIES, PULSE, RENDERED, START, SUPPLIES, Lines, Pipe, restocked
from tidings.pipeline.sending.render_pool import RenderPool
from tidings.pipeline.sending.routes import build_providers

log = structlog.get_logger()

COLLECTOR = (50_000, 10, 10)  # A batch makes thousands of objects that die by themselves, and need no tracing.
SLICE = 16  # Calls in one turn of the loop, so that the first are on the wire while the last are rendered.
AHEAD_SECONDS = 0.0005  # Of rendering ahead in one turn, so that calls that have come due need not wait for the rest.
SWITCH_SECONDS = 0.001  # The event loop waits this long for the GIL, each time, while a thread renders.

_decode_call = msgspec.json.Decoder(Call).decode
_decode_supplies = msgspec.json.Decoder(Supplies).decode
_decode_start = msgspec.json.Decoder(tuple[list[int], int]).decode
_decode_tickets = msgspec.json.Decoder(list[int]).decode


def main() -> None:
    settings, clock, descriptor = pickle.load(sys.stdin.buffer)
    live(settings, clock, socket.socket(fileno=descriptor))


def live(settings: Settings, clock: Clock, line: socket.socket) -> None:
    """Until the parent hangs up. It never returns."""
    # A terminal or a supervisor signals both of us. The parent hangs up once the calls in flight have ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    configure_logs()
    gc.freeze()
    gc.set_threshold(*COLLECTOR)
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        uvloop.run(_serve(settings, clock, line))
    except BaseException as error:
        log.critical("crashed", exc_info=error)
        os._exit(1)
    os._exit(0)  # An orderly exit would wait for a thread that is rendering, and then make its parent wait longer.


async def _serve(settings: Settings, clock: Clock, line: socket.socket) -> None:
    hung_up = asyncio.Event()
    providers = build_providers(settings, clock)
    desk = _Desk(LocalCaller(settings, providers, clock, RenderPool(settings)), clock, hung_up.set)
    await asyncio.get_running_loop().create_unix_connection(lambda: desk.pipe, sock=line)
    await hung_up.wait()
    for provider in providers.values():
        await provider.close()


class _Desk:
    def __init__(self, caller: LocalCaller, clock: Clock, hung_up: Callable[[], None]) -> None:
        self.pipe = Pipe(self._asked, self._lost)
        self._clock, self._hung_up = clock, hung_up
        self._caller, self._supplies = caller, NO_SUPPLIES
        self._held: dict[int, tuple[Call | Report, Supplies]] = {}  # By ticket. A report, for one that is unreadable.
        self._unrendered: deque[int] = deque()
        self._due: deque[int] = deque()
        self._next_slice: asyncio.Handle | None = None

    def _lost(self) -> None:
        if self._next_slice:
            self._next_slice.cancel()
        self._hung_up()

    def _asked(self, lines: Lines) -> None:
        for number, value in lines:
            if number == PULSE:
                self.pipe.send(PULSE, None)
            elif number == SUPPLIES:
                self._supplies = restocked(self._supplies, _decode_supplies(value))
            elif number == START:
                tickets, self._clock.ahead = _decode_start(value)
                for ticket in tickets:
                    call, _ = self._held[ticket]
                    if isinstance(call, Call) and not call.is_urgent:
                        self._due.append(ticket)
                    else:
                        self._start(ticket)  # A login code goes ahead of all that is due.
            elif number == FORGET:
                for ticket in _decode_tickets(value):
                    del self._held[ticket]
            else:
                self._held[number] = _read_call(value), self._supplies
                self._unrendered.append(number)
        self._keep_working()

    def _keep_working(self) -> None:
        if self._next_slice is None and (self._due or self._unrendered):
            self._next_slice = asyncio.get_running_loop().call_soon(self._work)

    def _work(self) -> None:
        """A slice of the calls that are due, or else of those that soon will be."""
        self._next_slice, until = None, time.monotonic() + AHEAD_SECONDS
        if self._due:
            for _ in range(min(SLICE, len(self._due))):
                self._start(self._due.popleft())
        else:
            while self._unrendered and time.monotonic() < until:
                self._render(self._unrendered.popleft())
        self._keep_working()

    def _render(self, ticket: int) -> None:
        call, supplies = self._held.get(ticket, (None, NO_SUPPLIES))
        if isinstance(call, Call):
            self._caller.render_ahead(call, supplies)

    def _start(self, ticket: int) -> None:
        call, supplies = self._held.pop(ticket)
        if isinstance(call, Report):
            self.pipe.send(ticket, call)
        else:
            self._caller.start([call], supplies, self)

    def rendered(self, ticket: int, seconds: float | None) -> None:
        self.pipe.send_now([(RENDERED, (ticket, seconds))])

    def ended(self, reports: list[tuple[int, Report]]) -> None:
        for ticket, report in reports:
            try:
                self.pipe.send(ticket, report)
            except (TypeError, ValueError) as error:  # An adapter's outcome may hold anything.
                self.pipe.send(ticket, call_failed(None, error))


def _read_call(value: Raw) -> Call | Report:
    try:
        return _decode_call(value)
    except msgspec.ValidationError as error:
        return not_called(None, error)
