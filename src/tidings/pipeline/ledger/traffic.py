"""What left and what failed in each minute, counted as it happens so that no chart has to read history."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct

from tidings.model.messages import Verdict
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import MINUTE, Instant
from tidings.runtime.meter import Changes
from tidings.store import Transaction
from tidings.store.queries import minutes

SHOWN = 60

_TROUBLE = frozenset({"retrying", "failed", "dead", "uncertain"})


class Minute(Struct):
    at: Instant
    left: dict[Priority, int]
    waited: dict[Priority, int]  # In all, by those that left, from when each was due.
    retried: int
    failed: int


def follow(tx: Transaction, changes: Changes) -> None:
    dues: defaultdict[str, list[Instant]] = defaultdict(list)
    counts: defaultdict[str, int] = defaultdict(int)
    for change, group in changes.items():
        if change.is_departure:
            dues[change.priority] += [each.due_at for each in group]
        elif change.status in _TROUBLE:
            counts["retried" if change.status == "retrying" else "failed"] += len(group)
    for priority, due in dues.items():
        counts[f"left/{priority}"] = len(due)
        counts[f"waited/{priority}"] = max(0, tx.now * len(due) - sum(due))
    if counts:
        minutes.add(tx, counts)


def count_calls(tx: Transaction, outcomes: Mapping[tuple[str, Verdict], int]) -> None:
    minutes.add(tx, {f"calls/{provider}/{verdict}": count for (provider, verdict), count in outcomes.items()})


def recent_calls(tx: Transaction) -> defaultdict[str, Counter[str]]:
    """Those of the last hour, by provider and outcome."""
    found = defaultdict[str, Counter[str]](Counter)
    for counts in minutes.latest(tx, SHOWN):
        for name, count in counts.items():
            if name.startswith("calls/"):
                _, provider, verdict = name.split("/")
                found[provider][verdict] += count
    return found


def last_hour(tx: Transaction) -> list[Minute]:
    first = tx.now - tx.now % MINUTE - (SHOWN - 1) * MINUTE
    return [
        Minute(
            at=first + index * MINUTE,
            left={priority: counts.get(f"left/{priority}", 0) for priority in PRIORITIES},
            waited={priority: counts.get(f"waited/{priority}", 0) for priority in PRIORITIES},
            retried=counts.get("retried", 0),
            failed=counts.get("failed", 0),
        )
        for index, counts in enumerate(minutes.latest(tx, SHOWN))
    ]
