"""Accepts requests: each is checked, then stored together with its idempotency key."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.model.ids import public_id
from tidings.model.notifications import Accepted, Notification, SendRequest
from tidings.model.problems import Conflict, Overloaded, Problem
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import DAY
from tidings.pipeline.accepting.batching import Batcher
from tidings.pipeline.accepting.drafts import Draft, Drafter
from tidings.pipeline.core import Core
from tidings.pipeline.recipients.profiles import Roster
from tidings.pipeline.routing.router import route
from tidings.store import Transaction, counters, notifications, queue
from tidings.store.notifications import KeyUse

BATCH = 128  # About what a worker claims in its turn, so that a flood leaves the queue short and in cache.
KEY_LIFETIME = DAY

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class _Entry(Struct):
    key: int | None
    fingerprint: int
    draft: Draft | Problem


class Intake:
    """A queue for each priority, so that a login code never stands behind a flood."""

    def __init__(self, core: Core, *, routes: bool) -> None:
        self._core = core
        # With several writers, routing here would make every node's intake wait for the router's lock.
        self._routes = routes and core.db.has_one_writer
        self._queues: dict[Priority, Batcher[SendRequest, Accepted]] = {
            priority: Batcher(partial(self._accept, priority), BATCH) for priority in PRIORITIES
        }

    async def submit(self, requests: Sequence[SendRequest]) -> list[Accepted | Problem]:
        # A batch keeps its order by staying in one queue: that of its least urgent request.
        ranks = {PRIORITIES.index(self._likely_priority(each)) for each in requests}
        return await self._queues[PRIORITIES[max(ranks, default=0)]].submit(requests)

    def _likely_priority(self, request: SendRequest) -> Priority:
        kind = self._core.catalog.last_kinds.get(request.template or "") or request.kind or "default"
        return request.priority or self._core.settings.kind(kind).priority

    async def _accept(self, priority: Priority, requests: list[SendRequest]) -> list[Accepted | Problem]:
        core = self._core
        # Checking and trial rendering happen on a reader, so that they never hold up the writer.
        entries = await core.db.read(lambda tx: _prepare(tx, core, requests), priority)
        return await core.db.write(lambda tx: _Acceptance(tx, core, entries).run(routes=self._routes), priority)


def accept(tx: Transaction, core: Core, requests: list[SendRequest]) -> list[Accepted | Problem]:
    """Both steps in one transaction, for a store whose writer has time to spare."""
    return _Acceptance(tx, core, _prepare(tx, core, requests)).run(routes=False)


def _prepare(tx: Transaction, core: Core, requests: list[SendRequest]) -> list[_Entry]:
    drafter, hash = Drafter(tx, core, requests), core.keyring.hash
    return [
        _Entry(hash(request.idempotency_key), hash(_canonical(request)), drafter.attempt(request))
        if request.idempotency_key
        else _Entry(None, 0, drafter.attempt(request))
        for request in requests
    ]


def _canonical(request: SendRequest) -> bytes:
    """A retry is the same request in another span."""
    return _encode_sorted(request if request.traceparent is None else replace(request, traceparent=None))


class _Acceptance:
    def __init__(self, tx: Transaction, core: Core, entries: list[_Entry]) -> None:
        self._tx, self._core, self._entries = tx, core, entries
        keys = [entry.key for entry in entries if entry.key is not None]
        drafts = [entry.draft for entry in entries if isinstance(entry.draft, Draft)]
        tx.lock("idempotency", keys)
        self._used = notifications.key_uses(tx, keys, since=tx.now - KEY_LIFETIME)
        self._roster = Roster(tx, [str(draft.changes.id) for draft in drafts if draft.changes])
        self._load = _Load(tx, core)
        self._ids = iter(tx.reserve_ids(len(drafts)) if drafts else ())
        self._new_uses: list[KeyUse] = []
        self._accepted: list[Notification] = []

    def run(self, *, routes: bool) -> list[Accepted | Problem]:
        results = [self._decide(entry) for entry in self._entries]
        self._roster.save()
        if routes and self._accepted and not self._load.has_unrouted:  # They would overtake those.
            notifications.insert(self._tx, self._accepted)
            route(self._tx, self._core, self._accepted)
        else:
            notifications.accept(self._tx, self._accepted)
        notifications.use_keys(self._tx, self._new_uses)
        self._core.meter.count_accepted(self._tx, self._accepted)
        return results

    def _decide(self, entry: _Entry) -> Accepted | Problem:
        # A repeat gets the first answer even if it would be refused today.
        if entry.key is not None and (use := self._used.get(entry.key)):
            if use.fingerprint == entry.fingerprint:
                return Accepted(public_id("ntf", use.notification_id), duplicate=True)
            detail = "This `idempotency_key` was used for another request. Use a new key for a new request."
            return Conflict(detail, code="idempotency_conflict")
        if isinstance(entry.draft, Problem):
            return entry.draft
        try:
            id = self._add(entry.draft)
        except Problem as problem:
            return problem
        if entry.key is not None:
            self._used[entry.key] = use = KeyUse(entry.key, entry.fingerprint, id, self._tx.now)
            self._new_uses.append(use)
        return Accepted(public_id("ntf", id))

    def _add(self, draft: Draft) -> int:
        notification = draft.notification
        self._load.admit(notification.priority, draft.channels)
        if draft.changes:
            self._roster.change(str(draft.changes.id), draft.changes)
        notification.id, notification.created_at = next(self._ids), self._tx.now
        if draft.attachments:
            notifications.attach(self._tx, notification.id, draft.attachments)
        self._accepted.append(notification)
        return notification.id


class _Load:
    """How full the lanes are, counting what is accepted but not yet routed."""

    def __init__(self, tx: Transaction, core: Core) -> None:
        marks = core.settings.queue
        self._marks = {"bulk": marks.refuse_bulk_at, "default": marks.refuse_default_at}
        self._depths = queue.depths(tx)
        self._unrouted = counters.under(tx, "unrouted")
        self.has_unrouted = any(self._unrouted.values())

    def admit(self, priority: Priority, channels: list[str]) -> None:
        if priority == "transactional":
            return
        unrouted = self._unrouted.get(priority, 0)
        for channel in channels:
            depth = self._depths.get((channel, priority), 0)
            if depth + unrouted >= self._marks[priority]:
                raise Overloaded(f"The {priority} lane of {channel} is full. Send this again later.")
            self._depths[channel, priority] = depth + 1
