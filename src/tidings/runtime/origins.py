"""How the pipeline deals with what makes notifications by itself, such as a campaign, without knowing what it is."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tidings.model.deliveries import Delivery
from tidings.model.ids import STEP
from tidings.model.notifications import Notification
from tidings.model.statuses import FINAL
from tidings.rules.decisions import Gate
from tidings.store import Transaction
from tidings.store.queries.engagements import Action

if TYPE_CHECKING:
    from tidings.runtime.runtime import Runtime

T = TypeVar("T")

ByOrigin = Mapping[int, Sequence[T]]


class Origin:
    """One sort of origin. Each method is given only ids of that sort, and does nothing unless it is overridden."""

    def start(self, tx: Transaction, runtime: "Runtime", plans: Mapping[int, Any]) -> list[Notification]:
        """Requests have started these. Returns what they send at once, for the caller to store and route."""
        return []

    def statuses(self, tx: Transaction, ids: Collection[int]) -> Mapping[int, str]:
        """For the repeat of a request that started one. It is pending while it is `running`."""
        return {}

    def gates(self, tx: Transaction, runtime: "Runtime", deliveries: ByOrigin[int]) -> Mapping[int, Gate]:
        """By delivery. Those that are left out are open."""
        return {}

    def record(self, tx: Transaction, changed: ByOrigin[Delivery], digests: ByOrigin[Delivery]) -> None:
        """Their deliveries have changed, or digests that carry some of them have ended. A claim is not told of."""

    def engaged(self, tx: Transaction, action: Action, notifications: ByOrigin[int], url: str | None) -> None:
        """These were read, clicked or unsubscribed from, perhaps not for the first time. `url` is that of a click."""

    def keep_going(self, tx: Transaction, ids: Collection[int]) -> None:
        """Some of their deliveries are being replayed, so they must not end before this transaction does."""

    def cancel(self, tx: Transaction, ids: Collection[int]) -> tuple[int, list[int]]:
        """Returns how many were pending, and the notifications that they have made, for the caller to cancel."""
        return 0, []


class Origins:
    def __init__(self, by_sort: Mapping[int, Origin]) -> None:
        self._by_sort = by_sort

    def start(self, tx: Transaction, runtime: "Runtime", plans: Mapping[int, Any]) -> list[Notification]:
        return [each for origin, own in self._split(plans) for each in origin.start(tx, runtime, own)]

    def statuses(self, tx: Transaction, ids: Iterable[int]) -> dict[int, str]:
        asked = self._split(dict.fromkeys(ids))
        return {id: status for origin, own in asked for id, status in origin.statuses(tx, own).items()}

    def gates(self, tx: Transaction, runtime: "Runtime", pairs: Iterable[tuple[int, int]]) -> dict[int, Gate]:
        """For each delivery, whose id is given after its origin's."""
        asked = self._split(_grouped(pairs))
        return {id: gate for origin, own in asked for id, gate in origin.gates(tx, runtime, own).items()}

    def record(self, tx: Transaction, changed: Sequence[Delivery]) -> None:
        own, digests = defaultdict[int, list[Delivery]](list), defaultdict[int, list[Delivery]](list)
        for delivery in changed:
            if (id := delivery.notes.origin_id) is not None and delivery.status != "sending":
                own[id].append(delivery)
            elif delivery.notes.origin_items and delivery.status in FINAL:
                for id in {id for id, _ in delivery.notes.origin_items}:
                    digests[id].append(delivery)
        for origin, ids in self._split(own | digests) if own or digests else ():
            origin.record(tx, {id: own[id] for id in ids}, {id: digests[id] for id in ids})

    def engaged(self, tx: Transaction, action: Action, pairs: Iterable[tuple[int, int]], url: str | None) -> None:
        """For each notification, whose id is given after its origin's."""
        for origin, own in self._split(_grouped(pairs)):
            origin.engaged(tx, action, own, url)

    def keep_going(self, tx: Transaction, replayed: Sequence[Delivery]) -> None:
        for origin, own in self._split({id: None for each in replayed if (id := each.notes.origin_id)}):
            origin.keep_going(tx, own)

    def cancel(self, tx: Transaction, ids: Iterable[int]) -> tuple[int, list[int]]:
        results = [origin.cancel(tx, own) for origin, own in self._split(dict.fromkeys(ids))]
        return sum(count for count, _ in results), [id for _, made in results for id in made]

    def _split(self, by_id: Mapping[int, T]) -> Iterator[tuple[Origin, dict[int, T]]]:
        """In order of their ids, so that two transactions lock them in the same order."""
        for sort, origin in self._by_sort.items():
            if own := {id: by_id[id] for id in sorted(by_id) if id % STEP == sort}:
                yield origin, own


def _grouped(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    groups = defaultdict[int, list[int]](list)
    for origin_id, id in pairs:
        groups[origin_id].append(id)
    return groups
