"""Changing the signing secret while every node keeps running."""

from tidings.model.time import SECOND, Instant
from tidings.runtime.keyring import Signing
from tidings.runtime.loop import Loop
from tidings.store import Transaction
from tidings.store.queries import signing


class SecretWatch(Loop):
    poll = 5 * SECOND

    async def step(self) -> Instant | None:
        self.runtime.keyring.signing = await self.runtime.db.read(Signing.load)
        return None


def retire(tx: Transaction) -> int:
    """Forget the secrets that no longer sign, and so refuse all that they signed. Returns how many."""
    return signing.remove(tx, before_id=Signing.load(tx).id)
