"""What every stage of the pipeline is given."""

from dataclasses import dataclass
from typing import Any

from tidings.config import Settings
from tidings.lanes import Lanes
from tidings.model.deliveries import Lane
from tidings.model.statuses import PRIORITIES
from tidings.model.time import Clock
from tidings.providers import Provider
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
    lanes: Lanes
    spool: Database | None = None  # Stands in for `db`; see the folder `spool`.
    meter: Meter
    origins: Origins

    @property
    def every_lane(self) -> list[Lane]:
        return [Lane(*pool, priority) for pool in self.routes for priority in PRIORITIES]
