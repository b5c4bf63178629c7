"""What SQLite's one writer has just saved, kept so that the next stage need not read it back.

A delivery is routed, claimed and settled within milliseconds, and reading its rows again cost more than
writing them. Saving a delivery, or cancelling its notification, forgets its case. All are forgotten on a rollback,
on a commit by another process, and on any statement that changes a user, a device, a suppression, a kept opt-out or a
kind. Only `blocked` and `lease_until` may be out of date, and a campaign's status is always read afresh.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tidings.model.deliveries import Delivery
from tidings.rules.decisions import Case

ROOM = 4096
LARGEST = 4096  # Bytes of rows for each case. With ROOM it bounds the memory, beyond the calls in flight.

_CHANGES_FACTS = re.compile(r"\b(?:UPDATE|INTO|DELETE\s+FROM)\s+(?:users|devices|suppressions|opt_outs|kinds)\b")


class Recall:
    def __init__(self, room: int = 0) -> None:
        """With no room it keeps nothing, as where others write at the same time."""
        self._room = room
        self.cases: dict[int, Case] = {}  # By delivery.

    def keep(self, cases: Sequence[Case], size: int = 0) -> None:
        """Their deliveries have just been saved. `size` is about that of their rows, in bytes."""
        if len(cases) > self._room or size > LARGEST * len(cases):
            return
        if len(self.cases) + len(cases) > self._room:
            self.cases.clear()  # Or those in a paused lane would take the room for good.
        self.cases.update({case.delivery.id: case for case in cases})

    def take(self, delivery: Delivery) -> Case | None:
        """The case of this very object, which is then the caller's to change."""
        case = self.cases.pop(delivery.id, None)
        return case if case is not None and case.delivery is delivery else None

    def forget(self, ids: Iterable[int]) -> None:
        for id in self.cases.keys() & ids:
            del self.cases[id]

    def clear(self) -> None:
        self.cases.clear()


@lru_cache(maxsize=1024)
def changes_facts(sql: str) -> bool:
    return bool(_CHANGES_FACTS.search(sql))
