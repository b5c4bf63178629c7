"""A tenant's `daily_limit`: past so many deliveries in a day, only its transactional ones leave.

The day is that of `defaults.timezone`.
"""

from collections import Counter
from collections.abc import Sequence

from tidings.config import Settings
from tidings.model.time import Instant
from tidings.model.transitions import Transition
from tidings.rules.decisions import DeliveryContext
from tidings.rules.local_time import period_around
from tidings.runtime.events import raise_alert
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import counters, tenants


def day_around(settings: Settings, now: Instant) -> tuple[Instant, Instant]:
    return period_around("day", settings.defaults.timezone, now)


class TenantLimit:
    """Counts a delivery once, at its first attempt."""

    def __init__(self, tx: Transaction, runtime: Runtime) -> None:
        self._tx, self._runtime = tx, runtime
        self._limits: dict[str, int] = {}
        self._before: dict[str, int] = {}
        self._spent = Counter[str]()
        self._day = 0, 0

    def read(self, contexts: Sequence[DeliveryContext]) -> None:
        """Before any of them is checked."""
        limited = {each.tenant.id for each in contexts if each.tenant and each.tenant.daily_limit is not None}
        if ids := limited - self._limits.keys():
            self._day = day_around(self._runtime.settings, self._tx.now)
            # A change of a limit takes this lock too. So it is either seen here, or finds what this turn holds back.
            self._tx.lock("tenants", ids)
            stored = tenants.by_id(self._tx, ids).values()
            new = {each.id: each.daily_limit for each in stored if each.daily_limit is not None}
            self._limits |= new
            self._before |= tenants.sent_on(self._tx, self._day[0], new)

    def check(self, context: DeliveryContext) -> Transition | None:
        delivery, id = context.delivery, context.delivery.tenant
        if id not in self._limits or delivery.notes.tenant_counted or delivery.priority == "transactional":
            return None
        if self._before[id] + self._spent[id] < self._limits[id]:
            return None
        detail = f"Its tenant's daily limit of {self._limits[id]} is used up. Held until tomorrow."
        return Transition("scheduled", "capped", detail, self._day[1])

    def spend(self, context: DeliveryContext) -> None:
        delivery = context.delivery
        if delivery.tenant in self._limits and not delivery.notes.tenant_counted:
            self._spent[delivery.tenant] += 1
            delivery.notes.tenant_counted = True

    def save(self) -> None:
        counters.add(self._tx, {tenants.day_counter(self._day[0], id): spent for id, spent in self._spent.items()})
        for id, spent in self._spent.items():
            if self._before[id] < self._limits[id] <= self._before[id] + spent:
                detail = (
                    f"The tenant {id!r} has sent today's {self._limits[id]}. Only transactional messages will leave."
                )
                raise_alert(self._tx, self._runtime, f"tenant/{id}/{self._day[0]}", "tenant_limit", detail)
