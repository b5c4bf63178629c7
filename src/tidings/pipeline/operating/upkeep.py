"""The background work that keeps a store small, its secrets current, and erased data out of its files."""

import asyncio
from pathlib import Path

from tidings.model.statuses import PRIORITIES
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.operating.retention import HistoryPruner, TablePruner
from tidings.pipeline.operating.rotation import SecretWatch
from tidings.store import Transaction, controls, sqlite_files, sqlite_path
from tidings.store.erasure import ERASED


class Checkpointer(Loop):
    """At once after an erasure, and each minute for what sensitive kinds and pruning have left behind."""

    poll = MINUTE

    def __init__(self, core: Core, path: Path) -> None:
        super().__init__(core, ERASED)
        self._path = path

    async def step(self) -> Instant | None:
        return None if await asyncio.to_thread(sqlite_files.empty_log, self._path) else self.core.clock.now() + SECOND


def loops(core: Core, *, prunes: bool) -> list[Loop]:
    found: list[Loop] = [SecretWatch(core)]
    if path := sqlite_path(core.settings):
        found.append(Checkpointer(core, path))
    return [*found, HistoryPruner(core), TablePruner(core)] if prunes else found


def pause_every_lane(tx: Transaction, core: Core) -> None:
    for channel in core.settings.channels:
        for priority in PRIORITIES:
            controls.set_paused(tx, controls.lane_pause(channel, priority), True)
