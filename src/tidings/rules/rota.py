"""The order in which a worker serves its lanes: transactional first, and beyond that channels take turns."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count

from tidings.model.deliveries import Lane
from tidings.model.statuses import PRIORITIES, Priority

_Seat = tuple[str, str, bool]  # Channel, platform, and whether it is for transactional work.


class Rota:
    """Transactional work has turns of its own, so that a channel's login codes do not cost it its other turns."""

    def __init__(self, pools: Iterable[tuple[str, str]], priorities: Collection[Priority]) -> None:
        self._seats: dict[_Seat, list[Lane]] = {}  # Least recently served first.
        for lane in (Lane(*pool, priority) for pool in pools for priority in PRIORITIES if priority in priorities):
            self._seats.setdefault(_seat(lane), []).append(lane)

    @property
    def lanes(self) -> list[Lane]:
        lanes = (lane for seated in self._seats.values() for lane in seated)
        return sorted(lanes, key=lambda lane: lane.priority != "transactional")

    def served(self, lanes: Iterable[Lane]) -> None:
        """Whoever had first pick goes to the very back."""
        for seat in reversed(dict.fromkeys(map(_seat, lanes))):
            self._seats[seat] = self._seats.pop(seat)


def _seat(lane: Lane) -> _Seat:
    return lane.channel, lane.platform, lane.priority == "transactional"


class TenantRota:
    """Within a lane, the tenant that has waited longest since its last turn goes first. No tenant counts as one."""

    def __init__(self) -> None:
        self.looked_up_to: dict[Lane, str] = {}  # Where more tenants have work than one claim looks at.
        self._last_turns = defaultdict[Lane, dict[str, int]](dict)
        self._numbers = count(1)

    def in_order(self, lane: Lane, tenants: Iterable[str]) -> list[str]:
        last = self._last_turns[lane]
        return sorted(tenants, key=lambda tenant: last.get(tenant, 0))

    def served(self, lane: Lane, tenants: Iterable[str]) -> None:
        self._last_turns[lane].update(zip(tenants, self._numbers, strict=False))
