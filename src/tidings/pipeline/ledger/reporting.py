"""Counts deliveries for the reports, each under the hour at which it was last due.

A delivery counts as what it is now. So when a receipt or a replay changes how it ended, the old count is taken back.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tidings.model.deliveries import Delivery
from tidings.model.statuses import Status
from tidings.model.time import HOUR
from tidings.store import Transaction
from tidings.store.queries import reports
from tidings.store.queries.reports import Happening

_COUNTED: frozenset[Status] = frozenset({"sent", "delivered", "failed", "dead", "skipped"})


def follow(tx: Transaction, changed: Sequence[Delivery]) -> None:
    happened = defaultdict[Happening, list[int]](list)
    for each in changed:
        if each.status in _COUNTED:
            happened[each.due_at // HOUR, each.channel, each.provider or "", each.status, 1].append(each.id)
        if each.was in _COUNTED:
            happened[each.was_due_at // HOUR, each.channel, each.was_provider or "", each.was, -1].append(each.id)
    reports.append(tx, happened)


def count(tx: Transaction, what: str, deliveries: Iterable[Delivery]) -> None:
    """Something that their recipients have done for the first time, such as `clicked`."""
    happened = defaultdict[Happening, list[int]](list)
    for each in deliveries:
        happened[each.due_at // HOUR, each.channel, each.provider or "", what, 1].append(each.id)
    reports.append(tx, happened)
