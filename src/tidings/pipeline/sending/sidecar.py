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
from msgspec import Raw
from msgspec.structs import replace

from tidings.config import Settings
from tidings.config.settings import INBOX
from tidings.model.messages import Outcome
from tidings.pipeline.core import Core
from tidings.pipeline.sending.calling import Call, Caller, Ended, LocalCaller, Report, Supplies, failed
from tidings.pipeline.sending.child import live_as_child
from tidings.pipeline.sending.pipe import FLUSH_AT, FORGET, NO_SUPPLIES, PULSE, START, SUPPLIES, Lines, Pipe, restocked
from tidings.store import sqlite_path

log = structlog.get_logger()

PATIENCE = 10  # Seconds without a sign of life, or to leave in.

_STAY_HERE = ("capture", INBOX)  # Types of provider that call nobody.
_LOST = Report(Outcome("unsure", "the process that was making the call stopped"))
_TAKEN = Report(Outcome("accepted"))  # As nearly all are.
_TAKEN_AS_SENT = Raw(msgspec.json.encode(_TAKEN))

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
    child = multiprocessing.get_context("fork").Process(target=live_as_child, args=(settings, theirs, ours))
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
        self._supplied = NO_SUPPLIES  # What the child has.
        self._prepared: dict[int, Report | None] = {}  # By ticket. A report, for one that could not be passed on.
        self._waiting: set[int] = set()
        self._ended: Ended = lambda reports: None
        self._silent_seconds = 0

    def prepare(self, calls: Sequence[Call], supplies: Supplies) -> None:
        if calls := [call for call in calls if call.provider in self._away]:
            self._supply(supplies, {call.brief.notification.template_id for call in calls})
            for start in range(0, len(calls), FLUSH_AT):
                self._pass_on(calls[start : start + FLUSH_AT])

    def start(self, calls: Sequence[Call], supplies: Supplies, ended: Ended) -> None:
        self._ended = ended
        tickets = []
        for call in calls:
            if call.provider not in self._away:
                self._local.start([call], supplies, ended)
            elif fault := self._prepared.pop(call.ticket):
                asyncio.get_running_loop().call_soon(ended, [(call.ticket, fault)])
            else:
                tickets.append(call.ticket)
        if tickets:
            self._waiting.update(tickets)
            self.pipe.send_now([(START, (tickets, self._clock.ahead))])

    def forget(self, calls: Sequence[Call]) -> None:
        known = [call.ticket for call in calls if call.ticket in self._prepared]
        if sent := [ticket for ticket in known if self._prepared.pop(ticket) is None]:
            self.pipe.send(FORGET, sent)

    def close(self) -> None:
        self._local.close()

    async def watch(self, pid: int) -> None:
        """It counts seconds rather than read a clock, so that a freeze of both is not held against the child."""
        while self._away:
            if self._silent_seconds >= PATIENCE:
                os.kill(pid, signal.SIGKILL)  # Its timeouts have stopped with it, so its calls would never end.
                return
            self._silent_seconds += 1
            self.pipe.send(PULSE, None)
            await asyncio.sleep(1)

    def _pass_on(self, calls: list[Call]) -> None:
        lines = {call.ticket: call for call in calls}
        try:
            self.pipe.send_now(list(lines.items()))
            self._prepared |= dict.fromkeys(lines)
        except ValueError as error:
            if len(calls) == 1:
                self._prepared[calls[0].ticket] = failed(calls[0], error)
            else:
                for call in calls:
                    self._pass_on([call])

    def _supply(self, supplies: Supplies, template_ids: set[int | None]) -> None:
        needed = {id: supplies.templates[id] for id in template_ids if id is not None}
        if self._supplied.secret != supplies.secret or not needed.keys() <= self._supplied.templates.keys():
            self.pipe.send(SUPPLIES, new := replace(supplies, templates=needed))
            self._supplied = restocked(self._supplied, new)

    def _answered(self, answers: Lines) -> None:
        self._silent_seconds = 0
        if reports := [
            (ticket, _TAKEN if answer == _TAKEN_AS_SENT else _read_report(answer))
            for ticket, answer in answers
            if ticket != PULSE
        ]:
            self._waiting.difference_update([ticket for ticket, _ in reports])
            self._ended(reports)

    def _lost(self) -> None:
        log.error("sidecar_stopped", calls=len(self._waiting))
        self._away.clear()
        self._prepared.clear()
        waiting, self._waiting = self._waiting, set()
        self._ended([(ticket, _LOST) for ticket in waiting])


def _read_report(answer: Raw) -> Report:
    try:
        return _decode_report(answer)
    except msgspec.ValidationError as error:
        return failed(None, error)
