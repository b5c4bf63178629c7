"""The background work that keeps a store small, its secrets current, and erased data out of its files."""

from collections.abc import Collection

from tidings.model.statuses import PRIORITIES
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.operations.reports.folding import ReportFolder
from tidings.operations.retention import HistoryPruner, TablePruner
from tidings.operations.rotation import SecretWatch
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls
from tidings.store.queries.erasure import ERASED
from tidings.store.sqlite.driver import Sqlite


class Checkpointer(Loop):
    """At once after an erasure, and each minute for what sensitive kinds and pruning have left behind."""

    poll = MINUTE

    def __init__(self, runtime: Runtime, db: Sqlite) -> None:
        super().__init__(runtime, ERASED)
        self._db = db

    async def step(self) -> Instant | None:
        return None if await self._db.empty_log() else self.runtime.clock.now() + SECOND


def loops(runtime: Runtime, *, prunes: bool) -> list[Loop]:
    found: list[Loop] = [SecretWatch(runtime)]
    if isinstance(runtime.db, Sqlite):
        found.append(Checkpointer(runtime, runtime.db))
    return [*found, HistoryPruner(runtime), TablePruner(runtime), ReportFolder(runtime)] if prunes else found


def pause_lanes(tx: Transaction, channels: Collection[str]) -> None:
    for channel in channels:
        for priority in PRIORITIES:
            controls.set_paused(tx, controls.lane_pause(channel, priority), True)
