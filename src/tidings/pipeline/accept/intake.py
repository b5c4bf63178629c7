"""Accepts requests: each is checked, and then stored and routed in one transaction with its idempotency key."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.model.ids import accepted_id
from tidings.model.notifications import Accepted, Notification, SendRequest
from tidings.model.problems import Conflict, Problem
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import DAY
from tidings.model.users import User
from tidings.pipeline.accept import written
from tidings.pipeline.accept.bodies import BodyBudget, grade
from tidings.pipeline.accept.drafts import Draft, Drafter, MayBeSlow, user_id_of
from tidings.pipeline.accept.load import Load
from tidings.pipeline.accept.repeats import First, firsts
from tidings.pipeline.accept.trials import Trials
from tidings.pipeline.route import cancel_keys
from tidings.pipeline.route.router import add_and_route
from tidings.recipients.profiles import Roster
from tidings.runtime.batching import Batcher
from tidings.runtime.commits import CommitScheduler
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import notifications
from tidings.store.queries.cancel_keys import Keyed
from tidings.store.verbs import KeyUse

BATCH = 128  # About what a worker claims in its turn, so that a flood leaves the queue short and in cache.
KEY_LIFETIME = DAY

Queue = Batcher[SendRequest, Accepted]

_sort_of = attrgetter("template", "workflow", "kind", "priority")
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class _Entry(Struct, gc=False):
    request: SendRequest
    key: int | None = None
    fingerprint: int = 0


class _Done(NamedTuple):
    results: list[Accepted | Problem]  # For the first entry at least.
    deepest_lane: int


class _Likeness(NamedTuple):
    """What requests must have in common to wait for each other in a queue apart."""

    priority: Priority
    grade: int
    to_render: frozenset[str]


class Intake:
    """A queue for each priority, so that a login code never stands behind a flood.

    Nor may it stand behind other transactional requests that are large or slow to render. Those get queues apart, for
    as long as they need them. So does a template's first use, when its priority is not yet known.
    """

    def __init__(self, runtime: Runtime, commits: CommitScheduler, drafter: type[Drafter] = Drafter) -> None:
        self._runtime, self._commits, self._drafter = runtime, commits, drafter
        self._queues: dict[Priority, Queue] = {
            each: Batcher(partial(self._accept, each), BATCH, partial(self._room, each)) for each in PRIORITIES
        }
        self._depths = dict.fromkeys(PRIORITIES, 0)  # Of the deepest lane that each queue last added to.
        self._apart: dict[_Likeness, Queue] = {}
        self._trials = Trials()
        self.bodies = BodyBudget()

    def submit(self, requests: Sequence[SendRequest], size: int) -> asyncio.Future[list[Accepted | Problem]]:
        """`size` is that of their JSON, which the caller has counted in `bodies`."""
        # A batch keeps its order by staying in one queue: that of its least urgent request.
        rank, is_first_use, kinds = 0, False, self._runtime.catalog.last_kinds
        for template, workflow, kind, priority in set(map(_sort_of, requests)):
            if workflow is not None:  # It is as urgent as its first step.
                template = self._templates_of(workflow)[0]
            is_first_use |= template is not None and template not in kinds
            name = kinds.get(template or "") or kind or "default"
            rank = max(rank, PRIORITIES.index(priority or self._runtime.settings.kind(name).priority))
        chosen = self._queues[PRIORITIES[rank]]
        if requests and (rank == 0 or is_first_use):
            likeness = _Likeness(PRIORITIES[rank], grade(size // len(requests)), self._to_render(requests))
            if likeness.grade or likeness.to_render:
                chosen = self._queue_apart(likeness)
        return chosen.submit(requests, size)

    def _queue_apart(self, likeness: _Likeness) -> Queue:
        if likeness not in self._apart:
            self._apart = {key: each for key, each in self._apart.items() if not each.is_idle}
            # Storing a large one takes a while, so small ones go first at the writer too.
            priority = "default" if likeness.grade and likeness.priority == "transactional" else likeness.priority
            self._apart[likeness] = Batcher(partial(self._accept, priority), BATCH)
        return self._apart[likeness]

    async def _room(self, priority: Priority, most: int, callers: int) -> int:
        return await self._commits.room_for(priority, most, self._depths[priority], callers)

    async def _accept(self, priority: Priority, requests: list[SendRequest]) -> list[Accepted | Problem]:
        """Answers for the first of them at least."""
        runtime, entries = self._runtime, _entries(self._runtime, requests)
        done = None
        if not self._to_render(requests):
            done = await runtime.db.write(partial(self._if_quick, entries), priority)
        if done is None:  # Rendering on trial must never hold up the writer, nor a reader.
            drafter = await runtime.db.read(partial(self._drafter_for, entries), priority)
            drafts = await self._trials.run(drafter.attempts)
            done = await runtime.db.write(lambda tx: _Acceptance(tx, runtime, entries, drafts).save(), priority)
        self._depths[priority] = done.deepest_lane
        if priority == "transactional":
            self._commits.hurry_worker()
        return done.results

    def _to_render(self, requests: Sequence[SendRequest]) -> frozenset[str]:
        """The names of the templates that may be slow, with an empty one for literal content that may be."""
        quick = self._runtime.catalog.last_quick
        names = {each.template or "" for each in requests if each.content is None and each.workflow is None}
        names.update(*map(self._templates_of, {each.workflow for each in requests if each.workflow}))
        if "" in names and all(each.template or each.content or written.is_quick(each) for each in requests):
            names.remove("")
        contents = [content for each in requests if each.content for content in each.content.values()]
        if any(content.html or content.data for content in contents):
            names.add("")
        return frozenset(filterfalse(quick.get, names))

    def _templates_of(self, workflow: str) -> list[str]:
        return self._runtime.catalog.workflows.last_templates.get(workflow, [""])

    def _if_quick(self, entries: list[_Entry], tx: Transaction) -> _Done | None:
        """It drafts in the transaction, and routing then need not read the users again."""
        drafter = self._drafter(tx, self._runtime, [entry.request for entry in entries], hurried=True)
        try:
            drafts = drafter.attempts()
        except MayBeSlow:  # Nothing is written yet, so the commit that it shares can stand.
            return None
        return _Acceptance(tx, self._runtime, entries, drafts).save(drafter.stored_users)

    def _drafter_for(self, entries: list[_Entry], tx: Transaction) -> Drafter:
        """A caller may have timed out on the trials. If its repeat took as long again, it would never be answered."""
        drafter = self._drafter(tx, self._runtime, [entry.request for entry in entries])
        keys = [entry.key for entry in entries if entry.key is not None]
        known = firsts(tx, self._runtime.origins, keys, since=tx.now - KEY_LIFETIME)
        drafter.no_trial = {entry.request.idempotency_key for entry in entries if entry.key in known}
        return drafter


def accept(
    tx: Transaction, runtime: Runtime, requests: list[SendRequest], drafter: Callable[..., Drafter] = Drafter
) -> list[Accepted | Problem]:
    """All at once, in the caller's transaction."""
    results: list[Accepted | Problem] = []
    while rest := requests[len(results) :]:
        drafts = drafter(tx, runtime, rest).attempts()
        results += _Acceptance(tx, runtime, _entries(runtime, rest), drafts).save().results
    return results


def _entries(runtime: Runtime, requests: list[SendRequest]) -> list[_Entry]:
    hash = runtime.keyring.hash
    return [
        _Entry(each, hash(each.idempotency_key), hash(_canonical(each))) if each.idempotency_key else _Entry(each)
        for each in requests
    ]


def _canonical(request: SendRequest) -> bytes:
    """A retry is the same request in another span."""
    return _encode_sorted(request if request.traceparent is None else replace(request, traceparent=None))


class _Acceptance:
    def __init__(
        self, tx: Transaction, runtime: Runtime, entries: list[_Entry], attempts: list[Draft | Problem]
    ) -> None:
        self._tx, self._runtime = tx, runtime
        keys = [entry.key for entry in entries if entry.key is not None]
        drafts = [draft for draft in attempts if isinstance(draft, Draft)]
        self._firsts = firsts(tx, runtime.origins, keys, since=tx.now - KEY_LIFETIME)
        self._roster = Roster(tx, [str(draft.changes.id) for draft in drafts if draft.changes])
        self._load = Load(tx, runtime)
        self._ids = iter(tx.reserve_ids(len(drafts)) if drafts else ())
        self._new_uses: list[KeyUse] = []
        self._accepted: list[Notification] = []
        self._origins: dict[int, object] = {}  # What each needs to start, by its id.
        self._keyed: dict[tuple[int, int], list[int]] = {}  # Ids, by cancel key and recipient.
        self._replacing: set[tuple[int, int]] = set()
        self._results: list[Accepted | Problem] = []
        self._decide_in_turn(entries, attempts)

    def save(self, people: dict[str, User] | None = None) -> _Done:
        """`people` are their users, if this transaction has read them already."""
        tx, runtime, made = self._tx, self._runtime, self._accepted
        tx.verbs.add_key_uses(self._new_uses)
        self._roster.save()
        if self._keyed:
            keyed = [Keyed(*name, id) for name, ids in self._keyed.items() for id in ids]
            cancel_keys.keep(tx, runtime, keyed, self._replacing)
        if self._origins:
            made = sorted(made + runtime.origins.start(tx, runtime, self._origins), key=attrgetter("id"))
        add_and_route(tx, runtime, made, None if people is None else people | self._roster.users)
        return _Done(self._results, self._load.deepest)

    def _decide_in_turn(self, entries: list[_Entry], attempts: list[Draft | Problem]) -> None:
        """Each was drafted as if those before it were accepted. One that relied on that in vain is left for later.

        So is one that replaces an earlier one of this batch, which must be stored before it can be cancelled.
        """
        unsaved: set[str | None] = set()  # Users whose changes were drafted and then refused, or were a repeat.
        for entry, draft in zip(entries, attempts, strict=True):
            if unsaved and entry.key not in self._firsts and user_id_of(entry.request) in unsaved:
                break
            if entry.request.replace and isinstance(draft, Draft) and self._name(entry, draft) in self._keyed:
                break
            self._results.append(result := self._decide(entry, draft))
            if isinstance(draft, Draft) and draft.changes and (isinstance(result, Problem) or result.duplicate):
                unsaved.add(str(draft.changes.id))

    def _decide(self, entry: _Entry, draft: Draft | Problem) -> Accepted | Problem:
        # A repeat gets the first id even if it would be refused today.
        if entry.key is not None and (first := self._firsts.get(entry.key)):
            if first.fingerprint == entry.fingerprint:
                return Accepted(accepted_id(first.notification_id), first.status, duplicate=True)
            detail = "This `idempotency_key` was used for another request. Use a new key for a new request."
            return Conflict(detail, code="idempotency_conflict")
        if isinstance(draft, Problem):
            return draft
        try:
            id = self._add(draft)
        except Problem as problem:
            return problem
        status = "running" if draft.origin else "queued"
        if entry.key is not None:
            self._firsts[entry.key] = First(entry.fingerprint, id, status)
            self._new_uses.append(KeyUse(entry.key, entry.fingerprint, id, self._tx.now))
        if entry.request.cancel_key is not None:
            self._keyed.setdefault(name := self._name(entry, draft), []).append(id)
            self._replacing |= {name} if entry.request.replace else set()
        return Accepted(accepted_id(id), status)

    def _add(self, draft: Draft) -> int:
        notification = draft.notification
        self._load.admit(notification.priority, draft.channels, notification.tenant)
        if draft.changes:
            self._roster.change(str(draft.changes.id), draft.changes)
        if draft.origin:
            sort, plan = draft.origin
            self._origins[id := next(self._ids) + sort] = plan
            return id
        notification.id, notification.created_at = next(self._ids), self._tx.now
        if draft.attachments:
            notifications.attach(self._tx, notification.id, draft.attachments)
        self._accepted.append(notification)
        return notification.id

    def _name(self, entry: _Entry, draft: Draft) -> tuple[int, int]:
        return cancel_keys.name_of(self._runtime.keyring, entry.request, draft.notification)
