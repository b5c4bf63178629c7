"""The caller's own names for pending work, by which it can be cancelled or replaced."""

from collections.abc import Sequence
from functools import partial

from tidings.model.notifications import CancelRequest, Notification, SendRequest
from tidings.model.tenants import tenant_id
from tidings.pipeline.route.cancelling import Cancelling, cancel, until_started
from tidings.recipients.tenants import known_tenant
from tidings.runtime.keyring import Keyring
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import cancel_keys
from tidings.store.queries.cancel_keys import Keyed

BATCH = 200


def name_of(keyring: Keyring, request: SendRequest, notification: Notification) -> tuple[int, int]:
    """The key and the recipient, as they are stored. A broadcast's recipient is its set of topics."""
    key = _key(keyring, request)
    if request.topics:
        return key, keyring.hash(f"\ntopics\n{sorted({*request.topics})}")
    if notification.user_id is not None:
        return key, keyring.user(notification.user_id)
    return key, keyring.hash(str(sorted(keyring.address(*each) for each in (notification.options.to or {}).items())))


def keep(tx: Transaction, runtime: Runtime, new: Sequence[Keyed], replacing: set[tuple[int, int]]) -> None:
    """Before the new ones are routed, so that they take the places in line that the old ones leave."""
    if replacing and (ids := cancel_keys.take_of_recipients(tx, replacing)):
        cancel(tx, runtime, ids)
    cancel_keys.add(tx, new)


async def cancel_by_key(runtime: Runtime, request: CancelRequest) -> int:
    """A batch at a time, since any number may share a key. What is accepted meanwhile is left alone."""
    key = _key(runtime.keyring, request)
    recipient = None if request.user is None else runtime.keyring.user(str(request.user))

    def cancel_some(tx: Transaction, before: int | None) -> tuple[Cancelling, int, bool]:
        known_tenant(tx, request.tenant)  # Or a mistyped one would cancel nothing, without a word.
        before = before or tx.reserve_ids(1)[0]
        ids = cancel_keys.take_some(tx, key, recipient, before, BATCH)
        return cancel(tx, runtime, ids), before, len(ids) == BATCH

    count, claimed, before, has_more = 0, list[int](), None, True
    while has_more:
        done, before, has_more = await runtime.db.write(partial(cancel_some, before=before))
        count, claimed = count + done.stopped, claimed + done.claimed
    await until_started(runtime, claimed)
    return count


def _key(keyring: Keyring, request: SendRequest | CancelRequest) -> int:
    return keyring.within(tenant_id(request.tenant), keyring.hash(f"\ncancel\n{request.cancel_key}"))
