"""The few operations that every message passes through. Each database has its own, written for its strengths."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane
from tidings.model.notifications import Notification
from tidings.model.time import Instant
from tidings.rules.decisions import DeliveryContext

# The columns of each table, in the order of its struct's fields. A new column is named here and nowhere else.
NOTIFICATION = """id bigint, user_id text, template_id bigint, kind text, priority text, data json, options json,
                  created_at bigint, campaign_id bigint, tenant text"""
ENDED = """id bigint, user_id text, channel text, platform text, priority text, address text, due_at bigint,
           status text, reason text, provider text, attempts integer, reference text, timeline json, notes json,
           tenant text"""
LIVE = f"""{ENDED}, line bigint, position bigint, blocked boolean, wake_at bigint, lease_until bigint,
           merge_key bigint, retrying_since bigint"""
KEY_USE = "key bigint, fingerprint bigint, notification_id bigint, created_at bigint"

IS_READY = "NOT blocked AND (status = 'queued' OR status = 'retrying')"  # Word for word as in its index.
HEAD_OF_LINE = "SELECT id FROM queue WHERE line = b.line ORDER BY position, id LIMIT 1"
IN_LANE = f"{IS_READY} AND channel = :channel AND platform = :platform AND priority = :priority"


def names(columns: str) -> list[str]:
    return [column.split()[0] for column in columns.split(",")]


FROM_QUEUE = f"""SELECT {", ".join(f"queue.{name}" for name in names(LIVE))}, queue.status AS was,
                 queue.line AS was_line, queue.address AS was_address, NULL AS was_provider, 0 AS was_due_at FROM"""


# An update leaves these alone. The last three change only when a delivery is placed anew, or promoted.
_FIXED = ("id", "user_id", "channel", "platform", "priority", "tenant", "line", "position", "blocked")
SET_CHANGED = ", ".join(f"{name} = b.{name}" for name in names(LIVE) if name not in _FIXED)


class KeyUse(Struct, array_like=True, gc=False):
    key: int
    fingerprint: int
    notification_id: int
    created_at: Instant


class Head(Struct, array_like=True):
    line: int
    position: int
    id: int


class Writes(NamedTuple):
    """What saving some deliveries comes to."""

    ended: Sequence[Delivery] = ()  # To add to the history.
    placed: Sequence[Delivery] = ()  # To add to the queue.
    changed: Sequence[Delivery] = ()  # To update where they stand in the queue.
    vacated: Collection[int] = ()  # Lines that need a new head.


class Verbs(ABC):
    @abstractmethod
    def add_notifications(self, new: Sequence[Notification]) -> None: ...

    @abstractmethod
    def change_notifications(self, changed: Sequence[Notification]) -> None:
        """Saves their `data` and `options`."""

    @abstractmethod
    def key_uses(self, keys: Collection[int]) -> dict[int, KeyUse]:
        """The latest use of each idempotency key."""

    @abstractmethod
    def add_key_uses(self, new: Sequence[KeyUse]) -> None:
        """After `key_uses`. If another writer has used one of the keys since, the transaction is run again."""

    @abstractmethod
    def ready(self, lane: Lane, limit: int, tenants: Sequence[str] = ("",)) -> list[Delivery]:
        """The first of each tenant that are due, locked. Those that another writer has locked are passed over."""

    @abstractmethod
    def unchanged(self, claimed: Sequence[Delivery]) -> list[Delivery]:
        """Of deliveries that this process saved as `sending`, some that are still stored just so. They are locked."""

    @abstractmethod
    def renew(self, attempts: Sequence[tuple[int, int]], until: Instant) -> None:
        """Extends the lease of each delivery that is still on this attempt."""

    @abstractmethod
    def make_way(
        self, lines: Collection[int], live: Collection[int], ended: Collection[int], heads_of: Collection[int]
    ) -> list[Head]:
        """Locks the lines, deletes the live and the ended deliveries with these ids, and then reads some heads."""

    @abstractmethod
    def write(self, writes: Writes) -> bool:
        """After `make_way`. Returns whether a vacated line has had a delivery to promote."""

    def contexts(
        self, deliveries: Sequence[Delivery], read: Callable[[Sequence[Delivery]], list[DeliveryContext]]
    ) -> list[DeliveryContext]:
        """What `read` would give. A database that knows when a context goes out of date may answer from memory."""
        return read(deliveries)

    def remember(self, contexts: Sequence[DeliveryContext]) -> None:  # noqa: B027
        """Their deliveries have just been saved, and the next stage will soon ask for them."""

    def prune_span(self, first: int, last: int, before: Instant) -> bool:
        """Deletes these notifications and all between, if each plainly ended before then. It may decline."""
        return False

    def tidy(self) -> bool:
        """A little of any work that the verbs above have put off. Returns whether there may be more."""
        return False
