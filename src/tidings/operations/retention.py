"""Deletes what has passed `store.retention`, in short turns that keep pace with intake.

A notification goes once that long has passed since the last change to any of its deliveries, or to a
delivery that carries it. One that must stay is put aside until the first moment at which it could go.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from tidings.config import Settings
from tidings.model.ids import notification_of
from tidings.model.time import DAY, HOUR, MINUTE, SECOND, Instant
from tidings.operations.reports import folding
from tidings.pipeline.accept.intake import KEY_LIFETIME
from tidings.runtime.loop import Loop
from tidings.store import Transaction
from tidings.store.queries import broadcasts, campaigns, pruning, tenants
from tidings.store.queries.pruning import Ending, Sweep, Table

# More than intake takes in its turn. Both wait at the default priority, so neither starves the other.
# A smaller one would write the pages of an index segment more often, and a larger one would hold up login codes.
BATCH = 1000
SHORTEST = 15 * SECOND  # Longer than any transaction, so that no id can still turn up behind the walk.
LAPS = 12  # In a row's lifetime, so it outstays that by a twelfth at most.


class Rule(NamedTuple):
    table: Table
    lifetime: int
    longer: int = 0  # How long most rows last, where something else keeps them past their lifetime.

    @property
    def lap(self) -> int:
        return min(max(max(self.lifetime, self.longer) // LAPS, SHORTEST), DAY)


def retention(settings: Settings) -> int:
    return max(settings.store.retention, SHORTEST)


def rules(settings: Settings) -> dict[str, Rule]:
    kept = retention(settings)
    in_inbox = max(settings.store.inbox_retention or max(kept, 180 * DAY), SHORTEST)
    return {
        "idempotency_keys": Rule(pruning.IDEMPOTENCY_KEYS, KEY_LIFETIME, longer=kept),
        "cap_uses": Rule(pruning.CAP_USES, 9 * DAY),  # A week, in whichever zone the user moves to.
        "early_receipts": Rule(pruning.EARLY_RECEIPTS, HOUR),
        "receipts": Rule(pruning.RECEIPTS, 7 * DAY),  # Longer than providers repeat a callback.
        "attempt_references": Rule(pruning.ATTEMPT_REFERENCES, kept),
        "receipt_polls": Rule(pruning.RECEIPT_POLLS, DAY),  # Expo keeps a receipt no longer.
        "threads": Rule(pruning.THREADS, max(kept, 30 * DAY)),
        "soft_bounces": Rule(pruning.SOFT_BOUNCES, max(kept, 30 * DAY)),
        "inbox": Rule(pruning.INBOX, in_inbox),
        "inbox_marks": Rule(pruning.INBOX_MARKS, in_inbox),
        "runs": Rule(pruning.RUNS, kept),
        "cancel_keys": Rule(pruning.CANCEL_KEYS, kept),
        "engagements": Rule(pruning.ENGAGEMENTS, SHORTEST, longer=kept),
        "revocations": Rule(pruning.REVOCATIONS, 2 * DAY),  # Longer than any user token.
        "alerts": Rule(pruning.ALERTS, kept),
        "stray_events": Rule(pruning.STRAY_EVENTS, kept),
    }


class _Overtaken(Exception):
    """A replay or a receipt got to a delivery first, so its siblings must stay. The batch is undone."""


class HistoryPruner(Loop):
    poll = SECOND

    async def step(self) -> Instant | None:
        try:
            more = await self.runtime.db.write(partial(prune_history, kept=retention(self.runtime.settings)))
        except _Overtaken:
            more = True
        return 0 if more else None


class TablePruner(Loop):
    poll = SHORTEST

    async def step(self) -> Instant | None:
        """Each table whose lap is due gets one slice."""
        db, settings = self.runtime.db, self.runtime.settings
        sweeps, now = await db.read(pruning.sweeps, "bulk"), self.runtime.clock.now()
        more = await db.write(partial(_prune_campaigns_and_counts, settings=settings))
        more |= await db.write(lambda tx: tx.verbs.tidy())
        for name, rule in rules(settings).items():
            if name not in sweeps or _is_due(sweeps[name], rule, now):
                more |= await db.write(partial(_prune_slice, settings=settings, name=name, rule=rule))
        return 0 if more else None


def prune_history(tx: Transaction, kept: int) -> bool:
    """One batch. Returns whether there may be more."""
    # Each ends a little after it was accepted. Looked at on the dot, nearly all would have to be put aside.
    ids = pruning.next_notifications(tx, tx.now - kept - min(kept // 100, 10 * MINUTE), BATCH)
    again = pruning.end_reprieves(tx, max(BATCH - len(ids), BATCH // 4))
    is_gone = ids and tx.verbs.prune_span(ids[0], ids[-1], tx.now - kept)
    if one_by_one := ([] if is_gone else ids) + pruning.existing(tx, again):
        _prune(tx, one_by_one, kept)
    return len(ids) + len(again) >= BATCH


def _prune(tx: Transaction, ids: list[int], kept: int) -> None:
    found = pruning.endings(tx, ids)
    changed_at = _last_changes(tx, found)
    staying = {id: until for id in ids if (until := changed_at.get(id, tx.now) + kept) > tx.now}
    doomed = [each.id for each in found if notification_of(each.id) not in staying]
    if pruning.delete_history(tx, doomed) < len(doomed):
        raise _Overtaken
    pruning.delete_notifications(tx, [id for id in ids if id not in staying])
    pruning.reprieve(tx, staying)


def _last_changes(tx: Transaction, found: Collection[Ending]) -> dict[int, Instant]:
    """By notification. A digest renders from its items, so they last as long as it does."""
    carriers = {notification_of(each.notes.merged_into) for each in found if each.notes.merged_into}
    carried_at = {each.id: _changed_at(each, tx.now) for each in pruning.endings(tx, carriers)}
    latest: defaultdict[int, Instant] = defaultdict(int)
    for each in found:
        id = notification_of(each.id)
        latest[id] = max(latest[id], _changed_at(each, tx.now), carried_at.get(each.notes.merged_into or 0, 0))
    return latest


def _changed_at(ending: Ending, now: Instant) -> Instant:
    if ending.timeline is None:
        return now
    return ending.timeline[-1].at if ending.timeline else 0


def _is_due(sweep: Sweep, rule: Rule, now: Instant) -> bool:
    """Also if the retention has been shortened since the last lap."""
    return not now < sweep.due_at <= now + rule.lap


def _prune_slice(tx: Transaction, settings: Settings, name: str, rule: Rule) -> bool:
    sweep = pruning.sweep_to_change(tx, name)
    if not _is_due(sweep, rule, tx.now):
        return False
    last = pruning.prune_slice(tx, rule.table, sweep.position, tx.now - rule.lifetime, settings.webhooks)
    pruning.save_sweep(tx, Sweep(name, last, tx.now if last else tx.now + rule.lap))
    return bool(last)


def _prune_campaigns_and_counts(tx: Transaction, settings: Settings) -> bool:
    pruning.prune_segment_counts(tx, tx.now - 2 * DAY)
    tenants.prune_days(tx, tx.now - 2 * DAY)
    more = broadcasts.prune(tx, tx.now - retention(settings)) | folding.prune(tx)
    # An audience is uploaded some time before its campaign is made, however short the retention.
    return campaigns.prune(tx, tx.now - max(retention(settings), HOUR)) or more
