"""Keeps the spool ready to stand in, and moves what has ended there into the store's history."""

import asyncio
from collections.abc import Callable

from msgspec import Struct, structs

from tidings.model.deliveries import Delivery
from tidings.model.ids import STEP
from tidings.model.messages import Attachment
from tidings.model.notifications import Notification
from tidings.model.problems import Unavailable
from tidings.model.time import SECOND, Instant
from tidings.model.users import Profile, User
from tidings.pipeline.accept.intake import KEY_LIFETIME
from tidings.pipeline.ledger import ledger
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, notifications, spool, users
from tidings.store.verbs import KeyUse

BATCH = 200


class _Parcel(Struct):
    notifications: list[Notification]
    deliveries: dict[int, list[Delivery]]
    attachments: dict[int, list[Attachment]]
    users: dict[str, User]
    key_uses: list[KeyUse]  # Of all that is spooled, ended or not, so that no other node accepts it again.


class SpoolReplay(Loop):
    poll = SECOND

    def __init__(self, runtime: Runtime, local: Runtime, keys_moved: Callable[[list[int]], None]) -> None:
        super().__init__(runtime)
        self._local, self._keys_moved = local, keys_moved
        self._copied: spool.Basics | None = None
        self.store_away: Unavailable | None = None  # Apart from `failure`, which may be the spool's own.

    async def step(self) -> Instant | None:
        runtime, local = self.runtime, self._local.db
        parcel = await local.read(_pack)
        if parcel.notifications:
            await asyncio.to_thread(spool.scrub, runtime.settings.spool_path)
        await self._copy_basics()
        if parcel.notifications or parcel.key_uses:
            await runtime.db.write(lambda tx: _unpack(tx, runtime, parcel))
            self._keys_moved([use.key for use in parcel.key_uses])
        if parcel.notifications:
            await local.write(lambda tx: spool.remove(tx, [each.id for each in parcel.notifications]))
            await asyncio.to_thread(spool.scrub, runtime.settings.spool_path)
        return 0 if len(parcel.notifications) == BATCH else None

    async def _copy_basics(self) -> None:
        try:
            basics, self.store_away = await self.runtime.db.read(self._read_basics), None
        except Unavailable as error:
            self.store_away = error
            raise
        if basics != self._copied:
            await self._local.db.write(lambda tx: spool.copy_basics(tx, basics))
            self._copied = basics

    def _read_basics(self, tx: Transaction) -> spool.Basics:
        return spool.basics(tx, self.runtime.catalog.current(tx, self.runtime.catalog.names(tx)).values())


def _pack(tx: Transaction) -> _Parcel:
    ended = spool.ended(tx, BATCH)
    return _Parcel(
        ended,
        deliveries.of_notifications(tx, [each.id for each in ended]),
        {each.id: notifications.attachments(tx, each.id) for each in ended if each.options.attachments},
        users.by_id(tx, {each.user_id for each in ended if each.user_id}),
        spool.key_uses(tx),
    )


def _unpack(tx: Transaction, runtime: Runtime, parcel: _Parcel) -> None:
    """Safe to repeat, as after a crash between this commit and the spool's."""
    known = _add_users(tx, parcel.users)
    there = deliveries.of_notifications(tx, list(parcel.deliveries))
    taken = notifications.by_id(tx, list(there))
    new: list[Notification] = []
    ended: list[Delivery] = []
    moved: dict[int, int] = {}
    for spooled in parcel.notifications:
        own = parcel.deliveries[spooled.id]
        if spooled.id in taken and _is_same(own, there[spooled.id]):
            continue
        moved[spooled.id] = id = tx.reserve_ids(1)[0] if spooled.id in taken else spooled.id
        user_id = spooled.user_id if spooled.user_id in known else None
        new.append(structs.replace(spooled, id=id, user_id=user_id))
        ended += [structs.replace(each, id=id + each.id % STEP, user_id=user_id, was=None) for each in own]
        if files := parcel.attachments.get(spooled.id):
            notifications.attach(tx, id, files)
    tx.verbs.add_notifications(new)
    _add_keys(tx, parcel.key_uses, moved)
    ledger.record(tx, runtime, ended)


def _add_users(tx: Transaction, spooled: dict[str, User]) -> set[str]:
    """Returns the ids that the store has. What it knows of a user may be newer, so that is left alone."""
    known = users.to_change(tx, list(spooled))
    new = [user for user in spooled.values() if user.id not in known and user.profile != Profile()]
    users.save(tx, new)
    return {*known, *(user.id for user in new)}


def _add_keys(tx: Transaction, uses: list[KeyUse], moved: dict[int, int]) -> None:
    stored = tx.verbs.key_uses([use.key for use in uses])
    used = {key: use for key, use in stored.items() if use.created_at > tx.now - KEY_LIFETIME}
    ours = [use for use in uses if used.get(use.key, use) == use]
    renumbered = [
        structs.replace(use, notification_id=moved.get(use.notification_id, use.notification_id)) for use in ours
    ]
    tx.verbs.add_key_uses([use for use in renumbered if used.get(use.key) != use])


def _is_same(spooled: list[Delivery], stored: list[Delivery]) -> bool:
    """Or else another node, unable to ask the store, happened to choose the same id."""
    return [each.address for each in spooled] == [each.address for each in stored]
