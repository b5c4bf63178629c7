"""The sidecar's own side. It renders calls while their claims are being synced, and makes them only when told to."""

import asyncio
import gc
import signal
import socket
import time
from collections import deque
from collections.abc import Callable

import msgspec
import structlog
import uvloop
from msgspec import Raw

from tidings.config import ConfigError, Settings
from tidings.model.time import Clock
from tidings.pipeline.sending.calling import Call, LocalCaller, Report, Supplies, failed
from tidings.pipeline.sending.pipe import FORGET, NO_SUPPLIES, PULSE, START, SUPPLIES, Lines, Pipe, restocked
from tidings.pipeline.sending.routes import build_providers

log = structlog.get_logger()

COLLECTOR = (50_000, 10, 10)  # A batch makes thousands of objects that die by themselves, and need no tracing.
SLICE = 16  # Calls in one turn of the loop, so that the first are on the wire while the last are rendered.
AHEAD_SECONDS = 0.0005  # Of rendering ahead in one turn, so that slow templates cannot make every call start late.

_decode_call = msgspec.json.Decoder(Call).decode
_decode_supplies = msgspec.json.Decoder(Supplies).decode
_decode_start = msgspec.json.Decoder(tuple[list[int], int]).decode
_decode_tickets = msgspec.json.Decoder(list[int]).decode


def live_as_child(settings: Settings, line: socket.socket, parents_end: socket.socket) -> None:
    parents_end.close()
    gc.set_threshold(*COLLECTOR)
    # A terminal or a supervisor signals both of us. The parent hangs up once the calls in flight have ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    try:
        uvloop.run(_serve(settings, line))
    except ConfigError:
        pass  # The parent finds the same fault, and says so.
    except BaseException as error:
        log.critical("crashed", exc_info=error)


async def _serve(settings: Settings, line: socket.socket) -> None:
    clock, hung_up = Clock(), asyncio.Event()
    providers = build_providers(settings, clock)
    desk = _Desk(LocalCaller(settings, providers, clock), hung_up.set)
    await asyncio.get_running_loop().create_unix_connection(lambda: desk.pipe, sock=line)
    await hung_up.wait()
    for provider in providers.values():
        await provider.close()


class _Desk:
    def __init__(self, caller: LocalCaller, hung_up: Callable[[], None]) -> None:
        self.pipe = Pipe(self._asked, self._lost)
        self._hung_up = hung_up
        self._caller, self._supplies = caller, NO_SUPPLIES
        self._held: dict[int, tuple[Call | Report, Supplies]] = {}  # By ticket. A report, for one that is unreadable.
        self._unrendered: deque[int] = deque()
        self._due: deque[tuple[int, int]] = deque()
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
                tickets, ahead = _decode_start(value)
                self._due += [(ticket, ahead) for ticket in tickets]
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
                self._start(*self._due.popleft())
        else:
            while self._unrendered and time.monotonic() < until:
                self._render(self._unrendered.popleft())
        self._keep_working()

    def _render(self, ticket: int) -> None:
        call, supplies = self._held.get(ticket, (None, NO_SUPPLIES))
        if isinstance(call, Call):
            self._caller.render_ahead(call, supplies)

    def _start(self, ticket: int, ahead: int) -> None:
        call, supplies = self._held.pop(ticket)
        if isinstance(call, Report):
            self.pipe.send(ticket, call)
        else:
            call.start_by -= ahead
            self._caller.start([call], supplies, self._answer)

    def _answer(self, reports: list[tuple[int, Report]]) -> None:
        for ticket, report in reports:
            try:
                self.pipe.send(ticket, report)
            except (TypeError, ValueError) as error:  # An adapter's outcome may hold anything.
                self.pipe.send(ticket, failed(None, error))


def _read_call(value: Raw) -> Call | Report:
    try:
        return _decode_call(value)
    except msgspec.ValidationError as error:
        return failed(None, error)
