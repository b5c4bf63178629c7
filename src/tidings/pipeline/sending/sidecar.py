"""A child process that renders messages and makes the calls, so that they and the store's writer each have a core.

In one process they would compete for the GIL. The child holds no state that matters: it leaves
when its parent does, and if it dies or hangs, the parent makes the calls itself.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from typing import NamedTuple

import msgspec
import structlog
import uvloop
from msgspec import Raw
from msgspec.structs import replace

from tidings.config import ConfigError, Settings
from tidings.config.settings import INBOX
from tidings.model.messages import Outcome
from tidings.model.time import Clock
from tidings.pipeline.core import Core
from tidings.pipeline.sending.calling import Call, Caller, Ended, LocalCaller, Report, Supplies, failed
from tidings.pipeline.sending.pipe import SLICE, Lines, Pipe
from tidings.pipeline.sending.routes import build_providers
from tidings.pipeline.writing.catalog import MAX_CACHED
from tidings.store import sqlite_path

log = structlog.get_logger()

PATIENCE = 10  # Seconds without a sign of life, or to leave in.
COLLECTOR = (50_000, 10, 10)  # A batch makes thousands of objects that die by themselves, and need no tracing.

_PULSE = -1  # In place of a ticket: "are you there?", and its answer.
_SUPPLIES = -2  # Likewise: what the calls after it need.
_STAY_HERE = ("capture", INBOX)  # Types of provider that call nobody.
_NO_SUPPLIES = Supplies({}, b"", "")
_LOST = Report(Outcome("unsure", "the process that was making the call stopped"))
_TAKEN = Report(Outcome("accepted"))  # As nearly all are.
_TAKEN_AS_SENT = Raw(msgspec.json.encode(_TAKEN))

_decode_call = msgspec.json.Decoder(Call).decode
_decode_supplies = msgspec.json.Decoder(Supplies).decode
_decode_report = msgspec.json.Decoder(Report, strict=False).decode


class Child(NamedTuple):
    pid: int
    line: socket.socket


@contextmanager
def forked(settings: Settings) -> Iterator[Child | None]:
    """A new child, where one would help. Enter it before any thread or event loop starts."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        yield None
        return
    ours, theirs = socket.socketpair()
    gc.freeze()  # Or the collector would touch, and so copy, every page that the two share.
    child = multiprocessing.get_context("fork").Process(target=_live_as_child, args=(settings, theirs, ours))
    child.start()
    theirs.close()
    try:
        with ours, _kept_apart(child.pid or 0) if sqlite_path(settings) else nullcontext():
            yield Child(child.pid or 0, ours)
    finally:
        child.join(PATIENCE)
        child.kill()
        child.join()


@contextmanager
def _kept_apart(child: int) -> Iterator[None]:
    """Half the cores each. In a virtual machine, Linux tends to wake one on the other's core and leave the rest idle.

    Not for PostgreSQL, where a machine may run many nodes.
    """
    cores = sorted(os.sched_getaffinity(0))
    with suppress(OSError):  # A sandbox may forbid it.
        os.sched_setaffinity(child, cores[len(cores) // 2 :])
        os.sched_setaffinity(0, cores[: len(cores) // 2])
    try:
        yield
    finally:
        with suppress(OSError):
            os.sched_setaffinity(0, cores)


@asynccontextmanager
async def calling_through(child: Child, core: Core) -> AsyncIterator[Caller]:
    sidecar = _Sidecar(core)
    await asyncio.get_running_loop().create_unix_connection(lambda: sidecar.pipe, sock=child.line)
    watch = asyncio.create_task(sidecar.watch(child.pid))
    try:
        yield sidecar
    finally:
        watch.cancel()
        sidecar.pipe.close()


class _Sidecar:
    """The parent's side."""

    def __init__(self, core: Core) -> None:
        self.pipe = Pipe(self._answered, self._lost)
        self._clock, self._local = core.clock, LocalCaller(core.settings, core.providers, core.clock)
        self._away = {name for name, each in core.providers.items() if each.context.settings.type not in _STAY_HERE}
        self._supplied = _NO_SUPPLIES  # What the child has.
        self._waiting: set[int] = set()
        self._ended: Ended = lambda reports: None
        self._silent_seconds = 0

    def start(self, calls: Sequence[Call], supplies: Supplies, ended: Ended) -> None:
        self._ended = ended
        self._local.start([call for call in calls if call.provider not in self._away], supplies, ended)
        if calls := [call for call in calls if call.provider in self._away]:
            self._supply(supplies, {call.brief.notification.template_id for call in calls})
        for call in calls:
            call.start_by -= self._clock.ahead  # The child goes by this machine's clock.
            try:
                self.pipe.send(call.ticket, call)
                self._waiting.add(call.ticket)
            except ValueError as error:
                asyncio.get_running_loop().call_soon(ended, [(call.ticket, failed(call, error))])

    def close(self) -> None:
        self._local.close()

    async def watch(self, pid: int) -> None:
        """It counts seconds rather than read a clock, so that a freeze of both is not held against the child."""
        while self._away:
            if self._silent_seconds >= PATIENCE:
                os.kill(pid, signal.SIGKILL)  # Its timeouts have stopped with it, so its calls would never end.
                return
            self._silent_seconds += 1
            self.pipe.send(_PULSE, None)
            await asyncio.sleep(1)

    def _supply(self, supplies: Supplies, template_ids: set[int | None]) -> None:
        needed = {id: supplies.templates[id] for id in template_ids if id is not None}
        if self._supplied.secret != supplies.secret or not needed.keys() <= self._supplied.templates.keys():
            self.pipe.send(_SUPPLIES, new := replace(supplies, templates=needed))
            self._supplied = _restocked(self._supplied, new)

    def _answered(self, answers: Lines) -> None:
        self._silent_seconds = 0
        if reports := [
            (ticket, _TAKEN if answer == _TAKEN_AS_SENT else _read_report(answer))
            for ticket, answer in answers
            if ticket != _PULSE
        ]:
            self._waiting.difference_update([ticket for ticket, _ in reports])
            self._ended(reports)

    def _lost(self) -> None:
        log.error("sidecar_stopped", calls=len(self._waiting))
        self._away.clear()
        waiting, self._waiting = self._waiting, set()
        self._ended([(ticket, _LOST) for ticket in waiting])


def _read_report(answer: Raw) -> Report:
    try:
        return _decode_report(answer)
    except msgspec.ValidationError as error:
        return failed(None, error)


def _restocked(old: Supplies, new: Supplies) -> Supplies:
    """Both sides apply this, and so agree on what the child has."""
    return replace(new, templates=(old.templates if len(old.templates) < MAX_CACHED else {}) | new.templates)


def _live_as_child(settings: Settings, line: socket.socket, parents_end: socket.socket) -> None:
    parents_end.close()
    gc.set_threshold(*COLLECTOR)
    # A terminal or a supervisor signals both of us. The parent hangs up once the calls in flight have ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    try:
        uvloop.run(_make_calls(settings, line))
    except ConfigError:
        pass  # The parent finds the same fault, and says so.
    except BaseException as error:
        log.critical("crashed", exc_info=error)


async def _make_calls(settings: Settings, line: socket.socket) -> None:
    clock, hung_up = Clock(), asyncio.Event()
    providers = build_providers(settings, clock)
    caller, supplies = LocalCaller(settings, providers, clock), _NO_SUPPLIES

    def asked(lines: Lines) -> None:
        nonlocal supplies
        for ticket, value in lines:
            if ticket == _PULSE:
                pipe.send(ticket, None)
            elif ticket == _SUPPLIES:
                supplies = _restocked(supplies, _decode_supplies(value))
            else:
                try:
                    caller.start([_decode_call(value)], supplies, answer)
                except msgspec.ValidationError as error:
                    pipe.send(ticket, failed(None, error))

    def answer(reports: list[tuple[int, Report]]) -> None:
        for ticket, report in reports:
            try:
                pipe.send(ticket, report)
            except (TypeError, ValueError) as error:  # An adapter's outcome may hold anything.
                pipe.send(ticket, failed(None, error))

    pipe = Pipe(asked, hung_up.set, at_a_time=SLICE)
    await asyncio.get_running_loop().create_unix_connection(lambda: pipe, sock=line)
    await hung_up.wait()
    for provider in providers.values():
        await provider.close()
