"""Deletes a tenant, a batch at a time.

It is marked first, which refuses its sends and stops its messages at once. Its row goes last. So a deletion that is cut
short has not answered yet, and the same request finishes it.
"""

from functools import partial

from msgspec.structs import replace

from tidings.features.tenants import authoring, own_providers
from tidings.pipeline.route.cancelling import cancel
from tidings.recipients import tokens
from tidings.recipients.erasure import discard_notifications
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import broadcasts, campaigns, runs, tenants
from tidings.store.queries.erasure import ERASED

BATCH = 200


async def delete_tenant(runtime: Runtime, id: str) -> None:
    db = runtime.db
    await db.write(lambda tx: tenants.save(tx, replace(authoring.get(tx, id, to_change=True), deleting=True)))
    before = None
    while found := await db.read(partial(broadcasts.find, tenant=id, name=None, before=before, limit=BATCH)):
        await db.write(partial(cancel, runtime=runtime, ids=[each.id for each in found]))
        before = found[-1].id
    while await db.write(partial(_delete_some, runtime=runtime, id=id)):
        pass


def _delete_some(tx: Transaction, runtime: Runtime, id: str) -> bool:
    """Returns whether there may be more. What makes notifications goes before them."""
    tx.lock("tenants", [id])
    if not tenants.by_id(tx, [id]):  # A second request has finished first.
        return False
    campaigns.drop_of_tenant(tx, id)
    if own_runs := runs.find(tx, tenant=id, limit=BATCH):
        runs.delete(tx, [run.id for run in own_runs])
        return True
    if found := tenants.notifications_of(tx, id, BATCH):
        cancel(tx, runtime, [each.id for each in found])  # So that webhooks hear of it.
        discard_notifications(tx, runtime, found)
        return True
    for broadcast in (own := broadcasts.find(tx, id, None, None, BATCH)):
        broadcasts.delete(tx, broadcast)
    if own or tenants.delete_some(tx, id, 5 * BATCH):
        return True
    for provider in own_providers.of_tenant(tx, id):
        own_providers.delete(tx, id, provider.name)
    tenants.delete(tx, id)
    tokens.revoke_for_tenant(tx, runtime.keyring, id)
    tx.announce(ERASED)
    return False
