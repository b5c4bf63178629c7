"""How the pipeline deals with what makes notifications by itself, such as a campaign, without knowing what it is."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from tidings.model.deliveries import Delivery
from tidings.model.ids import STEP
from tidings.model.statuses import FINAL
from tidings.rules.decisions import Gate
from tidings.store import Transaction


class Origin(Protocol):
    """One sort of origin. Each method is given only ids of that sort."""

    def gates(self, tx: Transaction, ids: Collection[int]) -> Mapping[int, Gate]:
        """Those that are left out are open."""

    def record(self, tx: Transaction, id: int, changed: Sequence[Delivery], digests: Sequence[Delivery]) -> None:
        """Its deliveries have changed, or digests that carry some of them have ended. A claim is not told of."""

    def keep_going(self, tx: Transaction, id: int) -> None:
        """Some of its deliveries are being replayed, so it must not end before this transaction does."""


class Origins:
    def __init__(self, by_sort: Mapping[int, Origin]) -> None:
        self._by_sort = by_sort

    def gates(self, tx: Transaction, ids: Collection[int]) -> dict[int, Gate]:
        own = ((origin, [id for id in ids if id % STEP == sort]) for sort, origin in self._by_sort.items())
        return {id: gate for origin, some in own if some for id, gate in origin.gates(tx, some).items()}

    def record(self, tx: Transaction, changed: Sequence[Delivery]) -> None:
        own, digests = defaultdict[int, list[Delivery]](list), defaultdict[int, list[Delivery]](list)
        for delivery in changed:
            if (id := delivery.notes.origin_id) is not None and delivery.status != "sending":
                own[id].append(delivery)
            elif delivery.notes.origin_items and delivery.status in FINAL:
                for id in {id for id, _ in delivery.notes.origin_items}:
                    digests[id].append(delivery)
        for id, origin in self._in_order({*own, *digests}):
            origin.record(tx, id, own[id], digests[id])

    def keep_going(self, tx: Transaction, replayed: Sequence[Delivery]) -> None:
        for id, origin in self._in_order({id for each in replayed if (id := each.notes.origin_id)}):
            origin.keep_going(tx, id)

    def _in_order(self, ids: Collection[int]) -> Iterator[tuple[int, Origin]]:
        """Of their ids, so that two transactions lock them in the same order."""
        return ((id, self._by_sort[id % STEP]) for id in sorted(ids))
