"""Refuses work for a lane that is full, though not from a tenant that has had little part in filling it."""

from tidings.model.deliveries import Lane
from tidings.model.problems import Overloaded
from tidings.model.statuses import Priority
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import queue

COUNTED = 1000  # A tenant with this many ready to leave is among those that fill the lane.


class Load:
    """How full the lanes are, counting what this transaction has accepted so far."""

    def __init__(self, tx: Transaction, runtime: Runtime) -> None:
        self._tx, self._runtime, marks = tx, runtime, runtime.settings.queue
        self._marks = {"bulk": marks.refuse_bulk_at, "default": marks.refuse_default_at}
        self._depths = queue.depths(tx)
        self._spared: dict[tuple[str, Priority, str], bool] = {}
        self.deepest = 0  # Of the lanes that it has added to.

    def admit(self, priority: Priority, channels: list[str], tenant: str) -> None:
        if priority == "transactional":
            return
        for channel in channels:
            depth, mark = self._depths.get((channel, priority), 0), self._marks[priority]
            if depth >= mark and (depth >= 2 * mark or not self._is_spared(channel, priority, tenant)):
                raise Overloaded(f"The {priority} lane of {channel} is full. Send this again later.")
            self._depths[channel, priority] = depth + 1
            self.deepest = max(self.deepest, depth)

    def _is_spared(self, channel: str, priority: Priority, tenant: str) -> bool:
        if (key := (channel, priority, tenant)) not in self._spared:
            lanes = [Lane(*pool, priority) for pool in self._runtime.pools if pool[0] == channel]
            own, others = (
                min(COUNTED, sum(queue.count_ready(self._tx, lane, tenant, COUNTED, others=each) for lane in lanes))
                for each in (False, True)
            )
            self._spared[key] = own < others
        return self._spared[key]
