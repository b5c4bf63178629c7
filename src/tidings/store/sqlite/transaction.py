"""A transaction on SQLite, and the verbs in it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import apsw
import msgspec
from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane
from tidings.model.ids import MAX_DELIVERIES, STEP, first_id_at
from tidings.model.notifications import Notification
from tidings.model.time import Instant
from tidings.rules.decisions import DeliveryContext
from tidings.store import verbs
from tidings.store.database import Id, Transaction, bind, rows_decoder
from tidings.store.queries import deliveries
from tidings.store.sqlite import staged_keys
from tidings.store.sqlite.context_cache import ContextCache, may_change_contexts
from tidings.store.sqlite.dialect import as_json, factor, translate
from tidings.store.sqlite.staged_key_index import StagedKeyIndex
from tidings.store.verbs import Head, KeyUse, Verbs, Writes

S = TypeVar("S", bound=Struct)

FLOOD = 16  # Rows that come together. Fewer mean that the writer has time to spare.
# Users and addresses are random, so their indexes start a new segment for every so many ids that floods reserve. A
# flood's commit writes every page of the open segment, and a search visits every segment.
SEGMENT_SIZE = 2048

_SEGMENT = f"(SELECT flooded / {SEGMENT_SIZE} FROM sequence)"
_encode = msgspec.json.Encoder().encode


def _insert(table: str, columns: str, *, in_segment: bool) -> str:
    names, values = ", ".join(verbs.names(columns)) + ", shelf" * in_segment, "*" + f", {_SEGMENT}" * in_segment
    return f"INSERT INTO {table} ({names}) SELECT {values} FROM batch(:rows, {columns}) AS b"


_ADD_NOTIFICATIONS = _insert("notifications", verbs.NOTIFICATION, in_segment=True)
_ADD_ENDED = _insert("history", verbs.ENDED, in_segment=True)
_ADD_LIVE = _insert("queue", verbs.LIVE, in_segment=False)
_UPDATE = f"UPDATE queue SET {verbs.SET_CHANGED} FROM batch(:rows, {verbs.LIVE}) AS b WHERE queue.id = b.id"
_RENEW = """UPDATE queue SET lease_until = :until FROM batch(:attempts, id bigint, attempt integer) AS b
            WHERE queue.id = b.id AND attempts = b.attempt AND status = 'sending'"""
_PROMOTE = f"""UPDATE queue SET blocked = false
               WHERE blocked AND id IN (SELECT ({verbs.HEAD_OF_LINE}) FROM batch(:lines, line bigint) AS b)"""
_FIRST = (
    f"SELECT id FROM queue WHERE {verbs.IN_LANE} AND tenant = {{}} AND due_at <= :now ORDER BY due_at, id LIMIT :limit"
)
_READY = _FIRST.format(":tenant")
_READY_OF_EACH = f"""SELECT q.id FROM batch(:tenants, tenant text) AS b
                     CROSS JOIN queue AS q ON (q.id IN ({_FIRST.format("b.tenant")})) ORDER BY q.due_at, q.id"""


class SqliteTransaction(Transaction):
    """Only the writer's has the cache and the index that outlast it."""

    def __init__(
        self,
        connection: apsw.Connection,
        now: Instant,
        cache: ContextCache | None = None,
        keys: StagedKeyIndex | None = None,
    ) -> None:
        super().__init__(now)
        self._connection, self._cache, self._keys = connection, cache or ContextCache(), keys
        self.bytes_moved = 0  # Of rows read and written so far.

    @property
    def verbs(self) -> Verbs:
        return _Verbs(self, self._cache, self._keys)

    def run(self, sql: str, /, **params: object) -> int:
        self._keep_cache_true(sql)
        return self.run_verb(sql, **params)

    def run_verb(self, sql: str, /, **params: object) -> int:
        """The caller sees to the cache."""
        rows = params.get("rows")
        if isinstance(rows, list) and len(rows) >= FLOOD and isinstance(rows[0], Struct):
            sql, shared, varying = factor(sql, rows)
            self.bytes_moved += len(_encode(shared)) * len(rows)
            self._execute(sql, params | shared | {"rows": varying})
        else:
            self._execute(translate(sql), params)
        return self._connection.changes()

    def rows(self, sql: str, /, **params: object) -> list[tuple[Any, ...]]:
        self._keep_cache_true(sql)
        return self._execute(translate(sql), params).fetchall()

    def all(self, shape: type[S], sql: str, /, **params: object) -> list[S]:
        # One JSON value for all the rows: each row fetched alone would queue for the GIL again.
        text = self._execute(as_json(shape, sql), params).get
        self.bytes_moved += len(text)
        found: list[S] = rows_decoder(shape).decode(text)
        return found

    def lock(self, scope: str, keys: Iterable[object]) -> None:
        """The one writer holds every lock already."""

    def reserve_ids(self, count: int) -> range:
        # Only floods use segments up, so a store that has seen none has only one to search.
        sql = """UPDATE sequence SET last_id = greatest(last_id, :floor) + :span, flooded = flooded + :flooded
                 RETURNING last_id"""
        end = self.value(sql, floor=first_id_at(self.now), span=count * STEP, flooded=count * (count >= FLOOD))
        return range(end - count * STEP, end, STEP)

    def run_script(self, script: str) -> None:
        # Only a column declared "integer" becomes the row id.
        self._connection.execute(script.replace("bigint PRIMARY KEY", "integer PRIMARY KEY"))

    def _keep_cache_true(self, sql: str) -> None:
        if may_change_contexts(sql):
            self._cache.clear()

    def _execute(self, sql: str, params: dict[str, object]) -> apsw.Cursor:
        bound = bind(params)
        self.bytes_moved += len(bound.get("rows", ""))
        # Or cached statements would hold the connection's pool of small buffers, and each value would cost a malloc.
        return self._connection.execute(sql, bound, prepare_flags=apsw.SQLITE_PREPARE_PERSISTENT)


class _Verbs(Verbs):
    def __init__(self, tx: SqliteTransaction, cache: ContextCache, keys: StagedKeyIndex | None) -> None:
        self._tx, self._cache, self._keys = tx, cache, keys

    def add_notifications(self, new: Sequence[Notification]) -> None:
        self._run_on(new, _ADD_NOTIFICATIONS)

    def change_notifications(self, changed: Sequence[Notification]) -> None:
        self._cache.forget([id for each in changed for id in range(each.id, each.id + STEP)])
        sql = """UPDATE notifications SET data = b.data, options = b.options
                 FROM batch(:rows, id bigint, data json, options json) AS b WHERE notifications.id = b.id"""
        self._run_on([(each.id, each.data, each.options) for each in changed], sql)

    def key_uses(self, keys: Collection[int]) -> dict[int, KeyUse]:
        return staged_keys.uses(self._tx, self._keys, keys) if keys else {}

    def add_key_uses(self, new: Sequence[KeyUse]) -> None:
        if self._keys and len(new) >= FLOOD and all(use.created_at == self._tx.now for use in new):
            staged_keys.stage(self._tx, self._keys, new)
        elif new:
            staged_keys.file(self._tx, new)

    def ready(self, lane: Lane, limit: int, tenants: Sequence[str] = ("",)) -> list[Delivery]:
        tx, params = self._tx, {**lane._asdict(), "now": self._tx.now, "limit": limit}
        sql, kept = _READY if len(tenants) == 1 else _READY_OF_EACH, self._cache.contexts
        ids = [each.id for each in tx.all(Id, sql, **params, tenant=tenants[0], tenants=tenants)]
        read = {each.id: each for each in deliveries.live(tx, [id for id in ids if id not in kept])}
        found = [read.get(id) or kept[id].delivery.as_stored() for id in ids]
        for delivery in found:
            delivery.blocked = False  # It may have been promoted since it was kept.
        return found

    def unchanged(self, claimed: Sequence[Delivery]) -> list[Delivery]:
        return [each.as_stored() for each in claimed if self._cache.take(each)]

    def renew(self, attempts: Sequence[tuple[int, int]], until: Instant) -> None:
        self._tx.run_verb(_RENEW, attempts=attempts, until=until)

    def make_way(
        self, lines: Collection[int], live: Collection[int], ended: Collection[int], heads_of: Collection[int]
    ) -> list[Head]:
        self._cache.forget(live)
        for table, ids in (("queue", live), ("history", ended)):
            if ids:
                self._tx.run_verb(f"DELETE FROM {table} WHERE id IN batch(:ids, id bigint)", ids=ids)
        return list(deliveries.heads(self._tx, set(heads_of)).values())

    def write(self, writes: Writes) -> bool:
        self._cache.forget([each.id for each in writes.changed])
        self._run_on(writes.ended, _ADD_ENDED)
        self._run_on(writes.placed, _ADD_LIVE)
        self._run_on(writes.changed, _UPDATE)
        return bool(writes.vacated and self._tx.run_verb(_PROMOTE, lines=writes.vacated))

    def contexts(
        self, deliveries: Sequence[Delivery], read: Callable[[Sequence[Delivery]], list[DeliveryContext]]
    ) -> list[DeliveryContext]:
        kept = [self._cache.take(each) for each in deliveries]
        missing = [each for each, context in zip(deliveries, kept, strict=True) if context is None]
        others = iter(read(missing) if missing else ())
        return [context or next(others) for context in kept]

    def remember(self, contexts: Sequence[DeliveryContext]) -> None:
        self._cache.keep(contexts, self._tx.bytes_moved)

    def prune_span(self, first: int, last: int, before: Instant) -> bool:
        span, within = {"first": first, "last": last + MAX_DELIVERIES}, "id BETWEEN :first AND :last"
        sql = f"""SELECT 1 FROM queue WHERE {within}
                  UNION ALL SELECT 1 FROM history WHERE {within} AND (timeline ->> '$[#-1][0]' > :before
                      OR (notes <> '{{}}' AND notes ->> 'merged_into' IS NOT NULL)) LIMIT 1"""
        if self._tx.value(sql, **span, before=before):
            return False
        for table, id in (("history", "id"), ("attachments", "notification_id"), ("notifications", "id")):
            self._tx.run_verb(f"DELETE FROM {table} WHERE {id} BETWEEN :first AND :last", **span)
        return True

    def tidy(self) -> bool:
        return self._keys is not None and staged_keys.file_leftovers(self._tx, self._keys)

    def _run_on(self, rows: Sequence[object], sql: str) -> None:
        if rows:
            self._tx.run_verb(sql, rows=rows)
