"""The child process's own side. It renders the messages and makes the calls that its parent passes to it."""

import asyncio
import gc
import os
import pickle
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog
import uvloop
from msgspec import Raw

from tidings.config import Settings
from tidings.logs import configure_logs
from tidings.model.time import Clock
from tidings.pipeline.send.calling import LocalCaller
from tidings.pipeline.send.calls import Call, Report, Supplies, call_failed, not_called
from tidings.pipeline.send.pipe import CLOCK, NO_SUPPLIES, PULSE, RENDERED, SUPPLIES, Lines, Pipe, restocked
from tidings.pipeline.send.providers import build_providers
from tidings.pipeline.send.render_pool import RenderPool
from tidings.providers.tenants import TenantProviders

log = structlog.get_logger()

COLLECTOR = (50_000, 10, 10)  # A batch makes thousands of objects that die by themselves, and need no tracing.
SLICE = 16  # Calls in one turn of the loop, so that the first are on the wire while the last are rendered.
IDLE_SECONDS = 1  # Between looks for tenants' providers that have gone idle.
SWITCH_SECONDS = 0.001  # The event loop waits this long for the GIL, each time, while a thread renders.

_decode_call = msgspec.json.Decoder(Call).decode
_decode_supplies = msgspec.json.Decoder(Supplies).decode
_decode_ahead = msgspec.json.Decoder(int).decode


def main() -> None:
    settings, clock, descriptor = pickle.load(sys.stdin.buffer)
    live(settings, clock, socket.socket(fileno=descriptor))


def live(settings: Settings, clock: Clock, line: socket.socket) -> None:
    """Until the parent hangs up. It never returns."""
    # A terminal or a supervisor signals both of us. The parent hangs up once the calls in flight have ended.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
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
    providers, own = build_providers(settings, clock), TenantProviders(settings, clock)
    desk = _Desk(LocalCaller(settings, providers, clock, RenderPool(settings), own=own), clock, hung_up.set)
    await asyncio.get_running_loop().create_unix_connection(lambda: desk.pipe, sock=line)
    while not hung_up.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(hung_up.wait(), IDLE_SECONDS)
        await own.close_idle(at_once=hung_up.is_set())
    for provider in providers.values():
        await provider.close()


class _Desk:
    def __init__(self, caller: LocalCaller, clock: Clock, hung_up: Callable[[], None]) -> None:
        self.pipe = Pipe(self._asked, self._lost)
        self._clock, self._hung_up = clock, hung_up
        self._caller, self._supplies = caller, NO_SUPPLIES
        self._waiting: deque[tuple[Call, Supplies]] = deque()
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
            elif number == CLOCK:
                self._clock.ahead = _decode_ahead(value)
            elif isinstance(call := _read_call(value), Report):
                self.pipe.send(number, call)
            elif call.is_urgent:  # A login code goes ahead of all that is waiting.
                self._caller.start([call], self._supplies, self)
            else:
                self._waiting.append((call, self._supplies))
        self._keep_working()

    def _keep_working(self) -> None:
        if self._next_slice is None and self._waiting:
            self._next_slice = asyncio.get_running_loop().call_soon(self._start_a_slice)

    def _start_a_slice(self) -> None:
        self._next_slice = None
        for _ in range(min(SLICE, len(self._waiting))):
            call, supplies = self._waiting.popleft()
            self._caller.start([call], supplies, self)
        self._keep_working()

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
