"""Erases a user, a batch at a time.

The user is marked first, which stops their messages and their tokens at once. Their row goes last, in the transaction
that finds nothing else left. So an erasure that is cut short has not answered yet, and the same request finishes it.
"""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.problems import NotFound
from tidings.model.statuses import LIVE
from tidings.recipients import opt_outs
from tidings.recipients.profiles import no_such_user
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import (
    campaigns,
    deliveries,
    erasure,
    inbox,
    notifications,
    pruning,
    revocations,
    runs,
    schedules,
    scoped_choices,
    suppressions,
    topics,
    users,
)

BATCH = 200

Addresses = set[tuple[str, str]]  # Each after its channel.


async def erase_user(runtime: Runtime, user_id: str) -> None:
    db = runtime.db
    own = await db.write(partial(_begin, runtime=runtime, user_id=user_id))
    for address in {address for _, address in own}:
        while ids := await db.read(partial(erasure.sent_to_guest, address=address, before=None, limit=BATCH), "bulk"):
            await db.write(partial(_discard_guests, runtime=runtime, ids=ids))
        for id in await db.read(partial(runs.to_guest, address=address), "bulk"):
            await db.write(partial(runs.delete, ids=[id]))
        if names := await db.read(partial(schedules.to_guest, address=address), "bulk"):
            await db.write(partial(schedules.delete, wanted=names))
    await _unquote(runtime, own)
    seen, done = set(own), False
    while not done:
        met, done = await db.write(partial(_erase_some, runtime=runtime, user_id=user_id))
        seen |= met
    await _unquote(runtime, seen)  # Their former addresses too, and what a call in flight has reported meanwhile.


def _begin(tx: Transaction, runtime: Runtime, user_id: str) -> Addresses:
    tx.lock("users", [user_id])
    own = _addresses(tx, user_id)
    erasure.begin(tx, user_id)
    revocations.add(tx, runtime.keyring.user(user_id), user_id)
    return own


def _addresses(tx: Transaction, user_id: str) -> Addresses:
    if user := users.by_id(tx, [user_id]).get(user_id):
        tokens = {("push", device.token) for device in users.devices_of(tx, [user_id])[user_id]}
        return {*user.profile.every_address(), *tokens}
    if erasure.notifications_of(tx, user_id, None, 1):  # From a send that overlapped an earlier erasure.
        return set()
    raise NotFound(no_such_user(user_id), code="unknown_user")


def _erase_some(tx: Transaction, runtime: Runtime, user_id: str) -> tuple[Addresses, bool]:
    """Returns the addresses that it came across, and whether it has finished. What may yet leave goes first."""
    user = users.to_change(tx, [user_id]).get(user_id)
    campaigns.erase_user(tx, user_id)
    if own_runs := runs.find(tx, user=user_id, limit=BATCH):
        runs.delete(tx, [run.id for run in own_runs])
    met = _discard(tx, runtime, found := erasure.notifications_of(tx, user_id, None, BATCH))
    # A second search would hold up a sole writer, and nobody else can have added any.
    has_more = len(found) == BATCH if runtime.db.has_one_writer else erasure.notifications_of(tx, user_id, None, 1)
    if (
        erasure.delete_some(tx, user_id, BATCH) | topics.erase_some(tx, user_id, BATCH)
        or has_more
        or len(own_runs) == BATCH
    ):
        return met, False
    if user:
        opt_outs.keep(tx, runtime.keyring, user)
        revocations.add(tx, runtime.keyring.user(user_id), user_id)  # Any that were issued meanwhile.
        _blank_suppressions(tx, runtime, _addresses(tx, user_id))
    inbox.erase(tx, user_id)
    scoped_choices.erase(tx, user_id)
    erasure.delete_user(tx, user_id)
    return met, True


def discard_notifications(tx: Transaction, runtime: Runtime, found: Sequence[Notification]) -> list[Delivery]:
    """Returns their deliveries. A call in flight is not recalled: its worker finds none, and records nothing."""
    ids = [each.id for each in found]
    made = [each.id for group in deliveries.of_notifications(tx, ids).values() for each in group]
    locked = list(deliveries.to_change(tx, made).values())
    # Or a broadcast would wait for them for ever.
    runtime.origins.record(
        tx, [replace(each, status="cancelled", reason=None) for each in locked if each.status in LIVE]
    )
    deliveries.discard(tx, locked)
    pruning.delete_notifications(tx, ids)
    return locked


def _discard_guests(tx: Transaction, runtime: Runtime, ids: list[int]) -> None:
    _discard(tx, runtime, list(notifications.by_id(tx, ids).values()))


def _discard(tx: Transaction, runtime: Runtime, found: Sequence[Notification]) -> Addresses:
    if not found:
        return set()
    locked = discard_notifications(tx, runtime, found)
    met = {
        (each.channel, address)
        for each in locked
        for address in (each.address, *(attempt.address for attempt in each.attempted))
        if address and each.channel != INBOX
    }
    _blank_suppressions(tx, runtime, met)
    return met


def _blank_suppressions(tx: Transaction, runtime: Runtime, addresses: Collection[tuple[str, str]]) -> None:
    of_tenants = suppressions.of_tenants(tx, {address for _, address in addresses})
    erasure.blank_suppressions(tx, [*of_tenants, *(runtime.keyring.address(*each) for each in addresses)])


async def _unquote(runtime: Runtime, addresses: Addresses) -> None:
    for address in {address for _, address in addresses}:
        rows = await runtime.db.read(partial(erasure.quoting, address=address), "bulk")
        for start in range(0, len(rows), BATCH):
            await runtime.db.write(partial(erasure.unquote, rows=rows[start : start + BATCH], address=address))
