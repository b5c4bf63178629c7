"""`store.when_down = "send"`: while the store is away, login codes are accepted into the spool.

The spool is a store like any other, so the usual stages route, send, retry, expire and erase what is in it, and
resume after a crash. A request belongs to one store for life: the spool takes only what the real store cannot
have taken, and hands over only what has ended. That is why nothing is sent by both.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count, takewhile

from msgspec import structs

from tidings.lanes import TableLanes
from tidings.model.notifications import Accepted, SendRequest
from tidings.model.problems import Problem, Unavailable
from tidings.model.statuses import Priority
from tidings.model.users import NamedUser, User
from tidings.pipeline.accept import intake
from tidings.pipeline.accept.drafts import Draft, Drafter
from tidings.pipeline.accept.repeats import firsts
from tidings.pipeline.route.leftovers import route_leftovers
from tidings.pipeline.route.scheduler import Scheduler
from tidings.pipeline.send.recovery import Reaper
from tidings.pipeline.send.worker import Worker
from tidings.runtime.catalog import Catalog
from tidings.runtime.commits import CommitScheduler
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.spool.replay import SpoolReplay
from tidings.store import Database, Transaction
from tidings.store.queries import spool, users
from tidings.store.sqlite.driver import Sqlite

REMEMBERED_KEYS = 100_000

Answer = Accepted | Problem


@asynccontextmanager
async def with_spool(runtime: Runtime) -> AsyncIterator[Runtime]:
    """One that was left behind is opened even with the setting off, so that what it holds is handed over."""
    path = runtime.settings.spool_path
    if runtime.settings.store.when_down != "send" and not await asyncio.to_thread(path.exists):
        yield runtime
        return
    db = Sqlite(path, runtime.clock, stages_keys=False)  # They are handed over from where they are filed.
    await db.open()
    try:
        await route_leftovers(_on_spool(runtime, db))
        yield replace(runtime, spool=db)
    finally:
        await db.close()


def _on_spool(runtime: Runtime, db: Database) -> Runtime:
    settings = structs.replace(runtime.settings, webhooks={})  # They hear of a delivery when it is handed over.
    return replace(runtime, db=db, settings=settings, lanes=TableLanes(), catalog=Catalog())


class SpoolingIntake(intake.Intake):
    def __init__(self, runtime: Runtime, commits: CommitScheduler, drafter: type[Drafter]) -> None:
        super().__init__(runtime, commits, drafter)
        assert runtime.spool
        self._local = local = _on_spool(runtime, runtime.spool)
        self._replay = SpoolReplay(runtime, local, self._remember)
        self._offered: dict[int, None] = {}  # The latest keys that the store has, or may have.
        own = CommitScheduler(local.db)
        self.worker = worker = Worker(local, own, None, ["transactional"])
        stages = [Scheduler(local, own, "transactional"), Reaper(local, worker.holds)]
        self.loops: list[Loop] = [*stages, worker, self._replay]

    def follow_reload(self) -> None:
        new, local = _on_spool(self._runtime, self._local.db), self._local
        local.settings, local.providers, local.routes = new.settings, new.providers, new.routes

    async def _accept(self, priority: Priority, requests: list[SendRequest]) -> list[Answer]:
        addressed = {index: each for index, each in enumerate(requests) if each.to}
        if not addressed:
            return await super()._accept(priority, requests)
        answers = await self._repeats(addressed)
        # Asked beforehand, since a write that fails may have been committed all the same.
        if away := await self._why_away():
            new = {index: each for index, each in addressed.items() if index not in answers and self._may_spool(each)}
            answers |= await self._local.db.write(lambda tx: _spool(tx, self._local, new), "transactional")
            return [answers.get(index, away) for index in range(len(requests))]
        rest = [each for index, each in enumerate(requests) if index not in answers]
        hash = self._runtime.keyring.hash
        self._remember([hash(each.idempotency_key) for each in rest if each.to and each.idempotency_key])
        places = [index for index in range(len(requests)) if index not in answers]
        answers |= zip(places, await super()._accept(priority, rest), strict=False)
        return [answers[index] for index in takewhile(answers.__contains__, count())]

    async def _repeats(self, requests: dict[int, SendRequest]) -> dict[int, Answer]:
        """The spool's own answer to those whose keys it still holds."""
        hash = self._runtime.keyring.hash
        keys = {index: hash(each.idempotency_key) for index, each in requests.items() if each.idempotency_key}

        def held(tx: Transaction) -> dict[int, SendRequest]:
            used = firsts(tx, self._local.origins, list(keys.values()), tx.now - intake.KEY_LIFETIME)
            return {index: requests[index] for index, key in keys.items() if key in used}

        def answer(tx: Transaction) -> dict[int, Answer]:
            repeats = held(tx)
            return dict(zip(repeats, intake.accept(tx, self._local, list(repeats.values())), strict=True))

        if not keys or not await self._local.db.read(held, "transactional"):
            return {}
        return await self._local.db.write(answer, "transactional")

    async def _why_away(self) -> Unavailable | None:
        if self._replay.store_away:  # Known already, so no caller waits for a timeout.
            return self._replay.store_away
        try:
            await self._runtime.db.write(lambda tx: None, "transactional")
        except Unavailable as error:
            return error
        return None

    def _may_spool(self, request: SendRequest) -> bool:
        allowed = self._runtime.settings.store.when_down == "send"
        offered = request.idempotency_key and self._runtime.keyring.hash(request.idempotency_key) in self._offered
        return allowed and not (request.send_at or request.workflow or request.cancel_key or request.topics or offered)

    def _remember(self, keys: list[int]) -> None:
        self._offered |= dict.fromkeys(keys)
        if len(self._offered) > 2 * REMEMBERED_KEYS:
            self._offered = dict.fromkeys(list(self._offered)[-REMEMBERED_KEYS:])


def _spool(tx: Transaction, local: Runtime, requests: dict[int, SendRequest]) -> dict[int, Answer]:
    """Those that seem faulty get no answer either: the store may know the user or template that is missing here."""
    named = {str(each.user) for each in requests.values() if not isinstance(each.user, NamedUser | None)}
    users.save(tx, [User.new(id, tx.now) for id in named - users.by_id(tx, named).keys()])
    drafter = Drafter(tx, local, requests.values())
    urgent = {index: each for index, each in requests.items() if _cannot_wait(local, drafter.attempt(each))}
    spool.scatter_ids(tx)
    return dict(zip(urgent, intake.accept(tx, local, list(urgent.values())), strict=True))


def _cannot_wait(runtime: Runtime, draft: Draft | Problem) -> bool:
    if isinstance(draft, Problem):
        return False
    return (
        draft.notification.priority == "transactional" and not runtime.settings.kind(draft.notification.kind).optional
    )
