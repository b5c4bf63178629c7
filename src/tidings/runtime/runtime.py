"""What every stage of the pipeline is given."""

from dataclasses import dataclass
from typing import Any

from tidings.config import Settings
from tidings.lanes import Lanes
from tidings.model.deliveries import Lane
from tidings.model.statuses import PRIORITIES
from tidings.model.tenants import Pool
from tidings.model.time import Clock
from tidings.model.users import PLATFORMS
from tidings.providers import Provider
from tidings.providers.tenants import TenantProviders
from tidings.runtime.catalog import Catalog
from tidings.runtime.keyring import Keyring
from tidings.runtime.meter import Meter
from tidings.runtime.origins import Origins
from tidings.store import Database

Routes = dict[tuple[str, str], list[str]]  # Providers in order of preference, by channel and platform.


@dataclass(slots=True, kw_only=True)
class Runtime:
    """A reload replaces `settings`, `catalog`, `providers` and `routes`. So read them afresh for each piece of work."""

    settings: Settings
    clock: Clock
    db: Database
    keyring: Keyring
    catalog: Catalog
    providers: dict[str, Provider[Any]]
    routes: Routes
    tenant_providers: TenantProviders
    lanes: Lanes
    spool: Database | None = None  # Stands in for `db`; see the folder `spool`.
    meter: Meter
    origins: Origins

    @property
    def pools(self) -> list[Pool]:
        """Those that have providers here, and those that tenants may have their own for."""
        channels = self.settings.channels if self.settings.server.encryption_key else ()
        platforms = [("push", platform) for platform in PLATFORMS if "push" in channels]
        return list(dict.fromkeys([*self.routes, *((name, "") for name in channels), *platforms]))

    @property
    def every_lane(self) -> list[Lane]:
        return [Lane(*pool, priority) for pool in self.pools for priority in PRIORITIES]
