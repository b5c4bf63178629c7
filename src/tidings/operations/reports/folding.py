"""Moves changes into the rows that reports are read from, and deletes the rows that have had their time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tidings.model.ids import CAMPAIGNS, STEP
from tidings.model.reports import MEASURES
from tidings.model.tenants import label_of
from tidings.model.time import SECOND, Instant
from tidings.operations.reports.spans import WITH_TENANTS, WITHOUT_TEMPLATES, WITHOUT_TENANTS, oldest_kept, start_of
from tidings.runtime.loop import Loop
from tidings.store import Transaction
from tidings.store.queries import reports
from tidings.store.queries.reports import Change, Key

BATCH = 500  # Each change may touch six rows, and login codes wait for the transaction.

_MEASURES_OF = {"delivered": ("sent", "delivered"), "dead": ("failed",)}  # Any other is a measure itself.


class Keys(NamedTuple):
    """In the order of the table's own. What a delivery lacks is empty, or 0."""

    tenant: str
    template: str
    kind: str
    channel: str
    provider: str
    campaign: int

    def without_tenant(self) -> "Keys":
        return self._replace(tenant="", provider=label_of(self.provider))


class ReportFolder(Loop):
    poll = 5 * SECOND

    async def step(self) -> Instant | None:
        db = self.runtime.db
        return 0 if await db.read(reports.has_changes, "bulk") and await db.write(fold) else None


def fold(tx: Transaction) -> bool:
    """One batch. Returns whether there may be more."""
    taken = reports.take_changes(tx, BATCH)
    rows = defaultdict[Key, list[int]](no_counts)
    for hour, keys, counts in as_counts(tx, taken):
        add_to_rows(rows, hour, keys, counts)
    reports.add(tx, {key: counts for key, counts in rows.items() if any(counts)})
    return len(taken) >= BATCH


def prune(tx: Transaction) -> bool:
    """One short step. False once there is nothing left to do."""
    spans = (*WITHOUT_TENANTS.items(), *WITH_TENANTS.items(), *WITHOUT_TEMPLATES.items())
    return any(reports.prune(tx, span, oldest_kept(length, tx.now), 2 * BATCH) for length, span in spans)


def as_counts(tx: Transaction, changes: Sequence[Change]) -> Iterator[tuple[int, Keys, list[int]]]:
    """Each change's hour and keys, and what it adds to each measure."""
    names = reports.template_names(tx, {each.template_id for each in changes if each.template_id})
    for each in changes:
        campaign = each.origin_id if each.origin_id and each.origin_id % STEP == CAMPAIGNS else 0
        keys = Keys(each.tenant, names.get(each.template_id or 0, ""), each.kind, each.channel, each.provider, campaign)
        measures = _MEASURES_OF.get(each.what, (each.what,))
        yield each.hour, keys, [each.change * (name in measures) for name in MEASURES]


def add_to_rows(rows: defaultdict[Key, list[int]], hour: int, keys: Keys, counts: Sequence[int]) -> None:
    shared = keys.without_tenant()
    brief = shared._replace(template="", campaign=0)
    for spans, kept in ((WITH_TENANTS, keys), (WITHOUT_TENANTS, shared), (WITHOUT_TEMPLATES, brief)):
        for length, span in spans.items():
            add_to(rows[span, start_of(length, hour), *kept], counts)


def no_counts() -> list[int]:
    return [0] * len(MEASURES)


def add_to(totals: list[int], counts: Sequence[int]) -> None:
    for place, count in enumerate(counts):
        totals[place] += count
