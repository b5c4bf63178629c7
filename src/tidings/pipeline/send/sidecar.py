"""The parent's side of the child process, which renders messages and makes the calls.

In one process those would compete with the store's writer for the GIL. The child holds no state that matters, and
leaves when its parent does. It is asked for a sign of life each second:

- While it answers, it gets every call that goes to a real provider, configured or a tenant's own.
- After two silent seconds, and while there is no child, the parent makes new calls itself.
- After ten it is killed. A child that has ended is replaced, and the calls that it had are unsure.
"""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass

import msgspec
import structlog
from msgspec import Raw
from msgspec.structs import replace

from tidings.config.settings import INBOX
from tidings.model.messages import Outcome
from tidings.model.tenants import TENANTS_OWN
from tidings.pipeline.send.calling import LocalCaller
from tidings.pipeline.send.calls import Call, Caller, Listener, Report, Supplies, call_failed, not_called
from tidings.pipeline.send.launching import Launch, Process, kept_apart
from tidings.pipeline.send.pipe import CLOCK, FLUSH_AT, NO_SUPPLIES, PULSE, RENDERED, SUPPLIES, Lines, Pipe, restocked
from tidings.runtime.runtime import Runtime

log = structlog.get_logger()

PULSE_SECONDS = 1.0
QUIET_PULSES, PATIENT_PULSES = 2, 10
START_PULSES = 60
LEAVE_SECONDS = 10
LONGEST_PAUSE_SECONDS = 60  # Between tries, where a child cannot start at all.

_STAY_HERE = ("capture", INBOX)  # Types of provider that call nobody.
_LOST = Report(Outcome("unsure", "Tidings' own child process stopped during the call"), fault="child_stopped")
_TAKEN = Report(Outcome("accepted"))  # As nearly all are.
_TAKEN_AS_SENT = Raw(msgspec.json.encode(_TAKEN))
_decode_report = msgspec.json.Decoder(Report, strict=False).decode
_decode_rendered = msgspec.json.Decoder(tuple[int, float | None]).decode


@dataclass(frozen=True, slots=True)
class ChildPlan:
    launch: Launch
    own_cores: bool = False


@asynccontextmanager
async def calling_through(plan: ChildPlan, runtime: Runtime) -> AsyncIterator[Caller]:
    """It is entered once the first child is ready, or has failed to start."""
    sidecar = _Sidecar(copy(runtime), plan)  # A reload makes another, while this one finishes its calls.
    keeper = asyncio.create_task(sidecar.keep_a_child())
    try:
        await sidecar.has_tried.wait()
        yield sidecar
    finally:
        keeper.cancel()
        await asyncio.wait([keeper])


class _Sidecar:
    def __init__(self, runtime: Runtime, plan: ChildPlan) -> None:
        self._runtime, self._plan = runtime, plan
        self._local = LocalCaller(runtime.settings, runtime.providers, runtime.clock, own=runtime.tenant_providers)
        self._away = {name for name, each in runtime.providers.items() if each.context.settings.type not in _STAY_HERE}
        if runtime.settings.server.encryption_key and not runtime.settings.is_sandbox:
            self._away.add(TENANTS_OWN)
        self.has_tried = asyncio.Event()
        self._child = _Child(self.has_tried)

    def start(self, calls: Sequence[Call], supplies: Supplies, listener: Listener) -> None:
        away = self._away if self._child.is_responsive else set()
        there: list[Call] = []
        here: list[Call] = []
        for call in calls:
            (there if (TENANTS_OWN if call.own else call.provider) in away else here).append(call)
        self._child.start(there, supplies, listener, self._runtime.clock.ahead)
        self._local.start(here, supplies, listener)

    def close(self) -> None:
        self._local.close()

    async def keep_a_child(self) -> None:
        pause = 0
        while self._away:
            try:
                await self._run_one()
            except Exception as error:
                log.error("child_not_started", exc_info=error)
            self.has_tried.set()
            self._runtime.meter.child_restarts += 1
            pause = 0 if self._child.has_answered else min(2 * pause + 1, LONGEST_PAUSE_SECONDS)
            self._child = _Child(self.has_tried)
            await asyncio.sleep(pause)
        self.has_tried.set()

    async def _run_one(self) -> None:
        runtime, child = self._runtime, self._child
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                process = await asyncio.to_thread(self._plan.launch, runtime.settings, runtime.clock, theirs)
            try:
                await asyncio.get_running_loop().create_unix_connection(lambda: child.pipe, sock=ours.dup())
                with kept_apart(process.pid) if self._plan.own_cores else nullcontext():
                    has_hung = await child.watch()
                process.kill()  # A hung child's timeouts have stopped with it, so its calls would never end.
            finally:
                child.pipe.close()
                ours.close()
                status = await _reap(process)
                calls = child.give_up()
        log.error("child_stopped", cause="it stopped answering" if has_hung else _describe(status), calls=calls)


class _Child:
    """One child's life, as its parent sees it."""

    def __init__(self, ready: asyncio.Event) -> None:
        self._ready, self._gone = ready, asyncio.Event()
        self.pipe = Pipe(self._answered, self._gone.set)
        self.has_answered = False
        self._silent_pulses = 0
        self._supplied = NO_SUPPLIES  # What it has.
        self._started: set[int] = set()
        self._listener: Listener | None = None

    @property
    def is_responsive(self) -> bool:
        return self.has_answered and self._silent_pulses <= QUIET_PULSES and not self._gone.is_set()

    async def watch(self) -> bool:
        """Until it is gone, or has hung. Pulses are counted, so that a freeze of both is not held against the child."""
        while self._silent_pulses < (PATIENT_PULSES if self.has_answered else START_PULSES):
            self._silent_pulses += 1
            if self._silent_pulses == QUIET_PULSES + 1 and self._listener:
                # The parent renders from now on, and the time that is booked for these calls would hold it back.
                for ticket in self._started:
                    self._listener.rendered(ticket, None)
            self.pipe.send(PULSE, None)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gone.wait(), PULSE_SECONDS)
                return False
        return True

    def start(self, calls: list[Call], supplies: Supplies, listener: Listener, clock_ahead: int) -> None:
        if calls:
            self._listener = listener
            self._started.update(call.ticket for call in calls)
            self._supply(supplies, {call.brief.notification.template_id for call in calls})
            self.pipe.send(CLOCK, clock_ahead)
            for start in range(0, len(calls), FLUSH_AT):
                self._pass_on(calls[start : start + FLUSH_AT])

    def give_up(self) -> int:
        """Once it is dead, so that no call that is reported here can still be made. Returns how many there were."""
        self._gone.set()
        lost = [(ticket, _LOST) for ticket in self._started]
        self._report(lost)
        return len(lost)

    def _pass_on(self, calls: list[Call]) -> None:
        try:
            self.pipe.send_now([(call.ticket, call) for call in calls])
        except ValueError as error:
            if len(calls) == 1:
                fault = calls[0].ticket, not_called(calls[0].delivery_id, error)
                asyncio.get_running_loop().call_soon(self._report, [fault])
            else:
                for call in calls:
                    self._pass_on([call])

    def _supply(self, supplies: Supplies, template_ids: set[int | None]) -> None:
        needed = {id: supplies.templates[id] for id in template_ids if id is not None}
        if self._supplied.secret != supplies.secret or not needed.keys() <= self._supplied.templates.keys():
            self.pipe.send(SUPPLIES, new := replace(supplies, templates=needed))
            self._supplied = restocked(self._supplied, new)

    def _answered(self, answers: Lines) -> None:
        self._silent_pulses, self.has_answered = 0, True
        self._ready.set()
        reports = []
        for number, answer in answers:
            if number >= 0:
                reports.append((number, _TAKEN if answer == _TAKEN_AS_SENT else _read_report(answer)))
            elif number == RENDERED and self._listener:
                self._listener.rendered(*_decode_rendered(answer))
        self._report(reports)

    def _report(self, reports: list[tuple[int, Report]]) -> None:
        if reports and self._listener:
            self._started.difference_update([ticket for ticket, _ in reports])
            self._listener.ended(reports)


async def _reap(process: Process) -> int:
    """A child whose line has closed says goodbye to its providers, and leaves."""
    leaving = asyncio.ensure_future(asyncio.to_thread(process.wait))
    await asyncio.wait([leaving], timeout=LEAVE_SECONDS)
    if not leaving.done():
        process.kill()
    return await leaving


def _describe(status: int) -> str:
    return f"it got signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"it exited with {status}"


def _read_report(answer: Raw) -> Report:
    try:
        return _decode_report(answer)
    except msgspec.ValidationError as error:
        return call_failed(None, error)
