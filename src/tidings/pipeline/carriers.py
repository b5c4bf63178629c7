"""Which providers carry a delivery: its tenant's own if it has any for that, and else the configured ones."""

from collections.abc import Collection

from tidings.model.deliveries import Lane
from tidings.model.tenants import TenantProvider
from tidings.rules.apps import device_platform
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import tenants


class Carriers:
    """As one transaction sees them. So a change holds at once, on every node, and for work that is waiting too."""

    def __init__(self, tx: Transaction, runtime: Runtime) -> None:
        self._tx, self._runtime = tx, runtime
        self._known: dict[str, list[TenantProvider]] = {"": []}

    def read(self, ids: Collection[str]) -> None:
        """Those of many tenants in one statement, before they are asked for."""
        new = [id for id in ids if id not in self._known]
        found = tenants.providers_of(self._tx, () if self._runtime.settings.is_sandbox else new)
        self._known |= {id: found.get(id, []) for id in new}

    def own(self, lane: Lane, tenant: str) -> list[TenantProvider]:
        if tenant not in self._known:
            self.read([tenant])
        return [each for each in self._known[tenant] if (lane.channel, device_platform(lane.platform)) in each.pools]

    def names(self, lane: Lane, tenant: str) -> list[str]:
        """In order of preference."""
        own = [each.full_name for each in self.own(lane, tenant)]
        return own or self._runtime.routes.get((lane.channel, lane.platform), [])
