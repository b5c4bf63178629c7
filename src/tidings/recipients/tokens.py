"""A user token ends when its user's tokens are revoked, and when its tenant is deleted."""

from tidings.model.time import Instant
from tidings.runtime.keyring import Keyring
from tidings.store import Transaction
from tidings.store.queries import revocations
from tidings.store.queries.inbox import Box


def last_revoked(tx: Transaction, keyring: Keyring, box: Box) -> Instant:
    of_tenant = revocations.last(tx, _key(keyring, box.tenant)) if box.tenant else 0
    return max(revocations.last(tx, keyring.user(box.user_id)), of_tenant)


def revoke_for_tenant(tx: Transaction, keyring: Keyring, tenant: str) -> None:
    """Or they would open the inboxes of a later tenant with the same id."""
    revocations.add(tx, _key(keyring, tenant), "")


def _key(keyring: Keyring, tenant: str) -> int:
    return keyring.within(tenant, 0)
