"""Which providers carry a delivery: its tenant's own if it has any for that, and else the configured ones."""

from collections.abc import Collection

from tidings.model.deliveries import Lane
from tidings.model.tenants import TenantProvider, owner_of
from tidings.providers import registry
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
        return [each for each in self._of(tenant) if (lane.channel, device_platform(lane.platform)) in each.pools]

    def names(self, lane: Lane, tenant: str) -> list[str]:
        """In order of preference."""
        own = [each.full_name for each in self.own(lane, tenant)]
        return own or self._runtime.routes.get((lane.channel, lane.platform), [])

    def poll_after(self, name: str) -> int | None:
        """As `Provider.poll_after`. None for one that has been removed since its call began."""
        if configured := self._runtime.providers.get(name):
            return configured.poll_after
        own = next((each for each in self._of(owner_of(name)) if each.full_name == name), None)
        return registry.poll_after(own.common["type"]) if own else None

    def _of(self, tenant: str) -> list[TenantProvider]:
        if tenant not in self._known:
            self.read([tenant])
        return self._known[tenant]
