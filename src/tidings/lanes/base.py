"""What the pipeline asks of lanes. The store is the truth; a lane only says what to look at next."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from tidings.model.deliveries import Delivery, Lane
from tidings.store import Transaction
from tidings.store.queries.queue import Fronts


class Stage(Protocol):
    """Background work whose health the service answers for. It goes by the name of its class."""

    failure: BaseException | None


class Lanes(Protocol):
    def running(self, served: Collection[Lane], wake: asyncio.Event) -> AbstractAsyncContextManager[list[Stage]]:
        """For as long as the service runs. `wake` is its worker's, which claims from the lanes in `served`."""

    def offer(self, tx: Transaction, saved: Sequence[Delivery]) -> None:
        """Saving these has made something ready. Tell the workers, once the transaction has committed."""

    def fronts(self, tx: Transaction, lanes: Sequence[Lane]) -> tuple[Fronts, Fronts]:
        """When each lane's first delivery is due: of those with no tenant, and of others. Empty ones are left out."""

    def ready(self, tx: Transaction, lane: Lane, limit: int) -> list[Delivery]:
        """Heads with no tenant that are due, locked until the transaction ends."""
