"""A user's inbox as they see it, and following it live.

Each open stream is a Follower that sleeps on one event. An announcement wakes it at once; the InboxWatch
wakes it, with one query for all streams, if the announcement was lost or made in another process.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec import Struct

from tidings.model.ids import notification_of, parse_id, public_id
from tidings.model.problems import Invalid
from tidings.model.time import SECOND, Instant, Timestamp, to_datetime
from tidings.recipients import tokens
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import inbox
from tidings.store.queries.inbox import Box

AT_ONCE = 100
HEARTBEAT = 20 * SECOND  # Proxies close a connection that is silent for long, commonly after a minute.


class InboxItem(Struct):
    id: str
    title: str | None
    text: str | None
    url: str | None
    read: bool
    created_at: Timestamp
    notification: str
    archived: bool
    tenant: str | None


class Unread(Struct, omit_defaults=True):
    unread: int
    ids: list[str]  # The newest of them.
    archived: list[str] = []  # The newest that have been put away, for a page that still shows them.


def describe(items: Sequence[inbox.Item]) -> list[InboxItem]:
    return [
        InboxItem(
            id=item_id(each.seq),
            title=each.content.title,
            text=each.content.text,
            url=each.content.url,
            read=each.read,
            created_at=to_datetime(each.created_at),
            notification=public_id("ntf", notification_of(each.delivery_id)),
            archived=each.archived,
            tenant=each.tenant or None,
        )
        for each in items
    ]


def describe_unread(tx: Transaction, box: Box) -> Unread:
    unread, archived = inbox.newest_unread(tx, box, AT_ONCE), inbox.newest_archived(tx, box, AT_ONCE)
    return Unread(inbox.count_unread(tx, box), [*map(item_id, unread)], [*map(item_id, archived)])


def item_id(seq: int) -> str:
    return public_id("itm", seq)


def parse_item_id(text: str, field: str) -> int:
    if (seq := parse_id("itm", text)) is None:
        raise Invalid(f"`{field}`: {text[:100]!r} is not an inbox item's id. Those start with itm_.")
    return seq


@dataclass(slots=True, eq=False)
class Follower:
    box: Box
    cursor: int  # The last item that it has been given.
    ends_at: Instant
    last_revoked: Instant  # As its token has it.
    wants_unread: bool
    revision: int = -1  # Of the inbox, when it last caught up.
    woken_at: Instant = 0
    ended: bool = False
    wake: asyncio.Event = field(default_factory=asyncio.Event)

    def end(self) -> None:
        self.ended = True
        self.wake.set()

    async def news(self, runtime: Runtime) -> tuple[list[InboxItem], Unread | None]:
        """What it has not been given yet. It stays awake while there is more."""
        self.wake.clear()
        self.woken_at = runtime.clock.now()
        if (seen := await runtime.db.read(lambda tx: self._look(tx, runtime))) is None:
            self.end()
            return [], None
        items, unread, revision = seen
        self.cursor = items[-1].seq if items else self.cursor
        if len(items) == AT_ONCE:
            self.wake.set()
        else:
            self.revision = revision
        return describe(items), unread

    def _look(self, tx: Transaction, runtime: Runtime) -> tuple[list[inbox.Item], Unread | None, int] | None:
        """None once its token is revoked. Asked in the same snapshot, so that it is given nothing later."""
        if tokens.last_revoked(tx, runtime.keyring, self.box) > self.last_revoked:
            return None
        revision = inbox.revision(tx, self.box)
        if revision == self.revision:
            return [], None, revision
        items = inbox.after(tx, self.box, self.cursor, AT_ONCE)
        return items, describe_unread(tx, self.box) if self.wants_unread else None, revision


class InboxWatch(Loop):
    poll = SECOND

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.followers: set[Follower] = set()

    @contextmanager
    def following(self, follower: Follower) -> Iterator[None]:
        topic = inbox.topic(follower.box.user_id)
        self.followers.add(follower)
        self.runtime.db.listen(topic, follower.wake)
        if self.stopping:
            follower.end()
        try:
            yield
        finally:
            self.runtime.db.stop_listening(topic, follower.wake)
            self.followers.discard(follower)

    def stop(self) -> None:
        super().stop()
        for follower in self.followers:
            follower.end()

    async def step(self) -> Instant | None:
        now = self.runtime.clock.now()
        seen: dict[Box, int] = {}
        for follower in self.followers:
            if follower.ends_at <= now:
                follower.end()
            seen[follower.box] = min(follower.revision, seen.get(follower.box, follower.revision))
        if seen:
            changed = await self.runtime.db.read(lambda tx: inbox.changed_since(tx, seen))
            for follower in self.followers:
                if follower.box in changed or follower.woken_at + HEARTBEAT <= now:
                    follower.wake.set()
        return None
