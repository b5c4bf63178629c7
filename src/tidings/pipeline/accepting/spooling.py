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
from tidings.pipeline.accepting import intake
from tidings.pipeline.accepting.drafts import Draft, Drafter
from tidings.pipeline.accepting.handover import Handover
from tidings.pipeline.accepting.repeats import firsts
from tidings.pipeline.commits import CommitScheduler
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.routing.leftovers import route_leftovers
from tidings.pipeline.routing.scheduler import Scheduler
from tidings.pipeline.sending.recovery import Reaper
from tidings.pipeline.sending.worker import Worker
from tidings.pipeline.writing.catalog import Catalog
from tidings.store import Database, Transaction, spool, users
from tidings.store.sqlite.driver import Sqlite

REMEMBERED_KEYS = 100_000

Answer = Accepted | Problem


@asynccontextmanager
async def with_spool(core: Core) -> AsyncIterator[Core]:
    """One that was left behind is opened even with the setting off, so that what it holds is handed over."""
    path = core.settings.spool_path
    if core.settings.store.when_down != "send" and not await asyncio.to_thread(path.exists):
        yield core
        return
    db = Sqlite(path, core.clock, stages_keys=False)  # They are handed over from where they are filed.
    await db.open()
    try:
        await route_leftovers(_on_spool(core, db))
        yield replace(core, spool=db)
    finally:
        await db.close()


def _on_spool(core: Core, db: Database) -> Core:
    settings = structs.replace(core.settings, webhooks={})  # They hear of a delivery when it is handed over.
    return replace(core, db=db, settings=settings, lanes=TableLanes(), catalog=Catalog())


class SpoolingIntake(intake.Intake):
    def __init__(self, core: Core, commits: CommitScheduler) -> None:
        super().__init__(core, commits)
        assert core.spool
        self._local = local = _on_spool(core, core.spool)
        self._handover = Handover(core, local, self._remember)
        self._offered: dict[int, None] = {}  # The latest keys that the store has, or may have.
        worker = Worker(local, CommitScheduler(local.db), core.settings.channels, ["transactional"])
        stages = [Scheduler(local, "transactional"), Reaper(local, worker.holds)]
        self.loops: list[Loop] = [*stages, worker, self._handover]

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
        hash = self._core.keyring.hash
        self._remember([hash(each.idempotency_key) for each in rest if each.to and each.idempotency_key])
        places = [index for index in range(len(requests)) if index not in answers]
        answers |= zip(places, await super()._accept(priority, rest), strict=False)
        return [answers[index] for index in takewhile(answers.__contains__, count())]

    async def _repeats(self, requests: dict[int, SendRequest]) -> dict[int, Answer]:
        """The spool's own answer to those whose keys it still holds."""
        hash = self._core.keyring.hash
        keys = {index: hash(each.idempotency_key) for index, each in requests.items() if each.idempotency_key}

        def held(tx: Transaction) -> dict[int, SendRequest]:
            used = firsts(tx, list(keys.values()), tx.now - intake.KEY_LIFETIME)
            return {index: requests[index] for index, key in keys.items() if key in used}

        def answer(tx: Transaction) -> dict[int, Answer]:
            repeats = held(tx)
            return dict(zip(repeats, intake.accept(tx, self._local, list(repeats.values())), strict=True))

        if not keys or not await self._local.db.read(held, "transactional"):
            return {}
        return await self._local.db.write(answer, "transactional")

    async def _why_away(self) -> Unavailable | None:
        if self._handover.store_away:  # Known already, so no caller waits for a timeout.
            return self._handover.store_away
        try:
            await self._core.db.write(lambda tx: None, "transactional")
        except Unavailable as error:
            return error
        return None

    def _may_spool(self, request: SendRequest) -> bool:
        allowed = self._core.settings.store.when_down == "send"
        offered = request.idempotency_key and self._core.keyring.hash(request.idempotency_key) in self._offered
        return allowed and not request.send_at and not offered

    def _remember(self, keys: list[int]) -> None:
        self._offered |= dict.fromkeys(keys)
        if len(self._offered) > 2 * REMEMBERED_KEYS:
            self._offered = dict.fromkeys(list(self._offered)[-REMEMBERED_KEYS:])


def _spool(tx: Transaction, local: Core, requests: dict[int, SendRequest]) -> dict[int, Answer]:
    """Those that seem faulty get no answer either: the store may know the user or template that is missing here."""
    named = {str(each.user) for each in requests.values() if not isinstance(each.user, NamedUser | None)}
    users.save(tx, [User.new(id, tx.now) for id in named - users.by_id(tx, named).keys()])
    drafter = Drafter(tx, local, requests.values())
    urgent = {index: each for index, each in requests.items() if _cannot_wait(local, drafter.attempt(each))}
    spool.scatter_ids(tx)
    return dict(zip(urgent, intake.accept(tx, local, list(urgent.values())), strict=True))


def _cannot_wait(core: Core, draft: Draft | Problem) -> bool:
    if isinstance(draft, Problem):
        return False
    return draft.notification.priority == "transactional" and not core.settings.kind(draft.notification.kind).optional
