"""The background work that keeps a store small, its secrets current, and erased data out of its files."""

from collections.abc import Collection

from tidings.model.statuses import PRIORITIES
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.operating.retention import HistoryPruner, TablePruner
from tidings.pipeline.operating.rotation import SecretWatch
from tidings.store import Transaction, controls
from tidings.store.erasure import ERASED
from tidings.store.sqlite.driver import Sqlite


class Checkpointer(Loop):
    """At once after an erasure, and each minute for what sensitive kinds and pruning have left behind."""

    poll = MINUTE

    def __init__(self, core: Core, db: Sqlite) -> None:
        super().__init__(core, ERASED)
        self._db = db

    async def step(self) -> Instant | None:
        return None if await self._db.empty_log() else self.core.clock.now() + SECOND


def loops(core: Core, *, prunes: bool) -> list[Loop]:
    found: list[Loop] = [SecretWatch(core)]
    if isinstance(core.db, Sqlite):
        found.append(Checkpointer(core, core.db))
    return [*found, HistoryPruner(core), TablePruner(core)] if prunes else found


def pause_lanes(tx: Transaction, channels: Collection[str]) -> None:
    for channel in channels:
        for priority in PRIORITIES:
            controls.set_paused(tx, controls.lane_pause(channel, priority), True)
