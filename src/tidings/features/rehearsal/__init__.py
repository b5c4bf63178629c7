"""Puts recent requests through what is in force and through a change to it, and says what would differ."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tidings.config import ConfigError, Settings
from tidings.features.rehearsal import requests
from tidings.features.rehearsal.playing import Side
from tidings.features.rehearsal.report import Rehearsal, Tally
from tidings.features.rehearsal.sides import runtimes
from tidings.features.workflows import authoring as workflows
from tidings.model.ids import first_id_at
from tidings.model.time import Clock, Instant
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction, peek
from tidings.store.queries import requests as stored
from tidings.store.scratch import scratch
from tidings.templates.files import read_files

T = TypeVar("T")

Progress = Callable[[int, int], object]  # Is told how many rows are done, and of how many.


def rehearse(live: Settings, new: Settings, clock: Clock, since: Instant, progress: Progress) -> Rehearsal:
    """`live` only says where the store is. Each batch has a snapshot of its own, which both sides read."""
    files, workflow_files = read_files(new), workflows.read_files(new)

    def read(work: Callable[[Transaction], T]) -> T:
        if (result := peek(live, clock, work)) is None:
            raise ConfigError("There is no store to rehearse on. Name the running service's configuration with --live.")
        return result

    def begin(tx: Transaction) -> tuple[tuple[Runtime, Runtime], int, int]:
        both, last = runtimes(tx, clock, new, files, workflow_files), stored.last_id(tx)
        return both, last, stored.count(tx, after, last)

    def play_batch(tx: Transaction, after: int) -> requests.Batch:
        batch = requests.next_batch(tx, old_side.runtime, after, last)
        sends = [each.send for each in batch.requests]
        tally.add(batch, old_side.play(tx, sends, batch.at), new_side.play(tx, sends, batch.at))
        return batch

    after, done, tally = first_id_at(since) - 1, 0, Tally(since)
    (before, changed), last, total = read(begin)
    with scratch() as old_uses, scratch() as new_uses:
        old_side, new_side = Side(before, old_uses), Side(changed, new_uses)
        while after < last:
            progress(done, total)
            batch = read(partial(play_batch, after=after))
            after, done = batch.last_id, done + batch.rows
    return tally.report()
