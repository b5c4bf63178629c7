"""Counters that start afresh each minute, for the console's charts. Their names sort by time."""

from collections import defaultdict
from collections.abc import Mapping

from tidings.model.time import MINUTE, Instant
from tidings.store.database import Transaction
from tidings.store.queries import counters


def add(tx: Transaction, changes: Mapping[str, int]) -> None:
    folder = _folder(tx.now)
    counters.add(tx, {f"{folder}/{name}": change for name, change in changes.items()})


def latest(tx: Transaction, count: int) -> list[dict[str, int]]:
    """One entry for each of the last minutes, oldest first, ending with the one under way."""
    folders = [_folder(tx.now - back * MINUTE) for back in reversed(range(count))]
    sql = "SELECT name, sum(value) FROM counters WHERE name > :first AND name < :last || '0' GROUP BY name"
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, value in tx.rows(sql, first=folders[0], last=folders[-1]):
        found[name[: len(folders[0])]][name[len(folders[0]) + 1 :]] = int(value)
    return [found[folder] for folder in folders]


def prune(tx: Transaction, before: Instant) -> None:
    tx.run("DELETE FROM counters WHERE name > 'minute/' AND name < :folder", folder=_folder(before))


def _folder(instant: Instant) -> str:
    return f"minute/{instant // MINUTE:09d}"
