"""Posts stored events to the caller's backend, at least once each.

Each webhook has a sender in each worker process. Its posts run as tasks, and each one that ends wakes it. A step is
one transaction, which records the results in hand and leases events for the slots that `rules/window.py` says are
free. So a slow post holds its own slot and nothing else.
"""

import asyncio
import random
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import structlog
from msgspec import Struct
from msgspec.structs import replace

from tidings.config import ConfigError, Settings
from tidings.config.settings import default_retry
from tidings.model.ids import public_id
from tidings.model.messages import Outcome
from tidings.model.problems import Invalid
from tidings.model.standard_webhooks import Signer
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import DAY, SECOND, Instant
from tidings.pipeline.send.claiming import LEASE
from tidings.providers.http.replies import Reply
from tidings.providers.http.transport import Transport
from tidings.rules.outcomes import jittered
from tidings.rules.window import Probe, Window
from tidings.runtime.events import check_subscriptions, end_alert, raise_alert
from tidings.runtime.loop import Loop, ends_the_task
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import events
from tidings.store.queries.events import EVENTS, WebhookEvent, WebhookHealth

log = structlog.get_logger()

RETRIED_FOR = 3 * DAY  # A weekend's outage needs no replay.
ALERT_AT_TRY = 5
GIVE_UP_BATCH = 500


def check_webhooks(settings: Settings) -> None:
    check_subscriptions(settings)
    for name, webhook in settings.webhooks.items():
        try:
            Signer(webhook.secret)
        except Invalid as problem:
            raise ConfigError(f"`webhooks.{name}`: {problem.detail}") from None


class _Result(NamedTuple):
    event: WebhookEvent
    outcome: Outcome


class _Turn(Struct, kw_only=True):
    """The sender as it stood when a step began. Posts go on ending while the transaction runs on its own thread."""

    results: list[_Result]
    in_flight: dict[int, Priority]
    breaker_open: bool
    claims: bool
    probes: list[tuple[Probe, Priority]]
    is_lasting: bool  # Whether the breaker has been open for long enough to tell a person.
    checks_waits: bool


class WebhookSender(Loop):
    def __init__(self, runtime: Runtime, name: str) -> None:
        super().__init__(runtime, EVENTS)
        self._name, self._webhook = name, runtime.settings.webhooks[name]
        self._waits = _default_waits() if self._webhook.retry is None else self._webhook.retry
        self._signer = Signer(self._webhook.secret)
        self._transport = Transport(timeout=self._webhook.timeout, connections=self._webhook.concurrency)
        self._window = self._new_window()
        self.posts: dict[asyncio.Task[None], WebhookEvent] = {}
        self._results: list[_Result] = []
        self._last_turn_at: Instant | None = None
        self._is_troubled = True  # So that the first success clears what an earlier process reported.

    @property
    def finished(self) -> bool:
        """A graceful stop finishes the posts in flight, and records them unless the store is away."""
        return self.stopping and not self.posts and (not self._results or self.failure is not None)

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            await self._transport.close()

    async def step(self) -> Instant | None:
        now = self.runtime.clock.now()
        turn = self._plan(now)
        claimed, probe, more = await self.runtime.db.write(lambda tx: self._take_turn(tx, turn))
        self._last_turn_at = now
        del self._results[: len(turn.results)]
        if turn.results:
            self._is_troubled = turn.breaker_open or bool(_failures(turn.results))
        if probe:
            self._window.probing(probe, self.runtime.clock.now())
        for event in claimed:
            task = asyncio.create_task(self._see_through(event))
            self.posts[task] = event
            task.add_done_callback(self._free_slot)
        return 0 if more else None

    def _new_window(self) -> Window:
        return Window(self._webhook.concurrency, self._webhook.breaker)

    def _plan(self, now: Instant) -> _Turn:
        # The clock may also have been set back while no sender ran.
        clock_went_back = self._last_turn_at is None or now < self._last_turn_at - SECOND
        if clock_went_back:
            self._window = self._new_window()
        return _Turn(
            results=list(self._results),
            in_flight={event.id: event.priority for event in self.posts.values()},
            breaker_open=self._window.breaker.open,
            claims=not self.stopping and not self._window.is_resting(now),
            probes=self._window.probes_allowed(now),
            is_lasting=self._window.probes >= ALERT_AT_TRY,
            checks_waits=clock_went_back,
        )

    def _take_turn(self, tx: Transaction, turn: _Turn) -> tuple[list[WebhookEvent], Probe | None, bool]:
        """Returns the events to post, the kind of probe if they are one, and whether another turn is needed now."""
        for priority in PRIORITIES if turn.checks_waits else ():
            events.restart_waits(tx, self._name, priority)
        if turn.results:
            self._settle(tx, turn)
        more = turn.breaker_open and self._give_up_on_old(tx)
        if not turn.claims:
            return [], None, more
        found, probe = self._find_probe(tx, turn) if turn.breaker_open else (self._fill_slots(tx, turn), None)
        events.lease(tx, [event.id for event in found], tx.now + max(LEASE, self._webhook.timeout + LEASE // 5))
        return [replace(event, tries=event.tries + 1) for event in found], probe, more

    def _fill_slots(self, tx: Transaction, turn: _Turn) -> list[WebhookEvent]:
        found: list[WebhookEvent] = []
        for priority in PRIORITIES:
            room = self._window.room(priority, [*turn.in_flight.values(), *(event.priority for event in found)])
            if room > 0:
                found += events.due(tx, self._name, room, priority, besides=list(turn.in_flight))
        return found

    def _find_probe(self, tx: Transaction, turn: _Turn) -> tuple[list[WebhookEvent], Probe | None]:
        for probe, priority in turn.probes:
            if self._window.room(priority, turn.in_flight.values()) <= 0:
                continue
            if probe == "due":
                found = events.due(tx, self._name, 1, priority, besides=list(turn.in_flight))
            else:
                found = events.newest_untried(tx, self._name, priority)
            if found:
                return found, probe
        return [], None

    async def _see_through(self, event: WebhookEvent) -> None:
        try:
            outcome = await self._post(event)
        except BaseException as error:
            if ends_the_task(error):
                raise
            log.error("webhook_post_failed", webhook=self._name, event_id=public_id("evt", event.id), exc_info=error)
            outcome = Outcome("temporary", f"Tidings could not post it ({type(error).__name__}). Its log says where")
        self._window.learn(event.id, outcome, self.runtime.clock.now())
        self._results.append(_Result(event, outcome))

    def _free_slot(self, task: asyncio.Task[None]) -> None:
        del self.posts[task]
        self.wake.set()

    async def _post(self, event: WebhookEvent) -> Outcome:
        body, clock = bytes(event.body), self.runtime.clock
        signed = self._signer.headers(public_id("evt", event.id), body, clock.now())
        reply = await self._transport.post(self._webhook.url, {"content-type": "application/json", **signed}, body)
        # The body of a refusal is left out, since it may echo what was posted.
        return reply.outcome(clock.now(), cause="") if isinstance(reply, Reply) else reply

    def _settle(self, tx: Transaction, turn: _Turn) -> None:
        failed = [self._after_failure(tx, *each) for each in _failures(turn.results)]
        events.remove(tx, [event.id for event, outcome in turn.results if outcome.verdict == "accepted"])
        self._record_failures(tx, failed)
        subject = f"webhook/{self._name}"
        if failed:
            events.save_health(tx, WebhookHealth(self._name, turn.breaker_open, failed[-1].last_error, tx.now))
        if lasting := [each for each in failed if turn.is_lasting or each.tries >= ALERT_AT_TRY or each.dead_at]:
            detail = f"Webhook {self._name!r} is failing: {lasting[-1].last_error}. Check `webhooks.{self._name}.url`."
            raise_alert(tx, self.runtime, subject, "webhook_failing", detail)
        elif not failed and (self._is_troubled or any(event.tries > 1 for event, _ in turn.results)):
            events.save_health(tx, WebhookHealth(self._name, turn.breaker_open))
            end_alert(tx, subject)

    def _after_failure(self, tx: Transaction, event: WebhookEvent, outcome: Outcome) -> WebhookEvent:
        if event.tries > len(self._waits):
            return replace(event, dead_at=tx.now, last_error=outcome.detail)
        wait = max(self._waits[event.tries - 1], outcome.retry_after or 0)
        return replace(event, due_at=tx.now + jittered(wait, random.random()), last_error=outcome.detail)

    def _give_up_on_old(self, tx: Transaction) -> bool:
        """Waiting for the breaker spends no tries, so the events of a backend that is gone would wait for ever."""
        queued_by = tx.now - max(RETRIED_FOR, sum(self._waits))
        old = [each for p in PRIORITIES for each in events.queued_before(tx, self._name, p, queued_by, GIVE_UP_BATCH)]
        never_tried = "It was not tried, because other events were failing"
        self._record_failures(
            tx, [replace(each, dead_at=tx.now, last_error=each.last_error or never_tried) for each in old]
        )
        return len(old) >= GIVE_UP_BATCH

    def _record_failures(self, tx: Transaction, failed: Sequence[WebhookEvent]) -> None:
        events.record_failures(tx, failed)
        for id in (public_id("evt", each.id) for each in failed if each.dead_at):
            tx.after_commit(partial(log.error, "webhook_abandoned", webhook=self._name, event_id=id))


def _failures(results: Sequence[_Result]) -> list[_Result]:
    return [each for each in results if each.outcome.verdict != "accepted"]


def _default_waits() -> Sequence[int]:
    waits = default_retry()
    return waits + waits[-1:] * ((RETRIED_FOR - sum(waits)) // waits[-1] + 1)
