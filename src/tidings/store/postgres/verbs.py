"""The verbs on PostgreSQL. A batch is one array for each column, and statements that go together share a round trip."""

from collections.abc import Collection, Sequence
from typing import Any

from psycopg import errors

from tidings.model.deliveries import Delivery, Lane
from tidings.model.notifications import Notification
from tidings.model.time import Instant
from tidings.store import verbs
from tidings.store.database import rows_decoder
from tidings.store.postgres import locks
from tidings.store.postgres.arrays import array, arrays
from tidings.store.postgres.dialect import as_json
from tidings.store.postgres.link import Link, Statement
from tidings.store.verbs import Head, KeyUse, Verbs, Writes


class _Batch:
    """A statement that reads rows from a table called `b`, which is written in it as {b}."""

    def __init__(self, sql: str, columns: str) -> None:
        self._types = tuple(column.split()[1] for column in columns.split(","))
        given = ", ".join(f"${number}::{type}[]" for number, type in enumerate(self._types, start=1))
        quoted = ", ".join(f'"{name}"' for name in verbs.names(columns))
        self._sql = sql.format(b=f"unnest({given}) AS b({quoted})", names=quoted)

    def of(self, rows: Collection[object], *more: object) -> list[Statement]:
        """None for no rows."""
        return [(self._sql, [*arrays(rows, self._types), *more])] if rows else []


# Only SQLite has a use for `shelf`. `= ANY` makes each update go by its index, whatever the planner believes.
_ADD_NOTIFICATIONS = _Batch("INSERT INTO notifications ({names}, shelf) SELECT *, 0 FROM {b}", verbs.NOTIFICATION)
_CHANGE_NOTIFICATIONS = _Batch(
    "UPDATE notifications AS n SET data = b.data, options = b.options FROM {b} WHERE n.id = b.id AND n.id = ANY ($1)",
    "id bigint, data json, options json",
)
_ADD_ENDED = _Batch("INSERT INTO history ({names}, shelf) SELECT *, 0 FROM {b}", verbs.ENDED)
_ADD_LIVE = _Batch("INSERT INTO queue ({names}) SELECT * FROM {b}", verbs.LIVE)
_UPDATE = _Batch(
    f"UPDATE queue SET {verbs.SET_CHANGED} FROM {{b}} WHERE queue.id = b.id AND queue.id = ANY ($1)", verbs.LIVE
)
_RENEW = _Batch(
    """UPDATE queue SET lease_until = $3 FROM {b}
       WHERE queue.id = b.id AND queue.id = ANY ($1) AND attempts = b.attempt AND status = 'sending'""",
    "id bigint, attempt integer",
)
_DELETE_LIVE = "DELETE FROM queue WHERE id = ANY ($1::bigint[])"
_DELETE_ENDED = "DELETE FROM history WHERE id = ANY ($1::bigint[])"
_HEADS = _Batch(
    """SELECT b.line, head.position, head.id FROM {b} CROSS JOIN LATERAL
       (SELECT position, id FROM queue WHERE line = b.line ORDER BY position, id LIMIT 1) AS head""",
    "line bigint",
)
_PROMOTE = _Batch(
    f"UPDATE queue SET blocked = false WHERE blocked AND id = ANY (ARRAY(SELECT ({verbs.HEAD_OF_LINE}) FROM {{b}}))",
    "line bigint",
)
_READY = as_json(
    Delivery,
    f"""SELECT first.* FROM unnest($6::text[]) AS b(tenant) CROSS JOIN LATERAL (
            {verbs.FROM_QUEUE} queue WHERE {verbs.IS_READY} AND channel = $1 AND platform = $2 AND priority = $3
            AND tenant = b.tenant AND due_at <= $4 ORDER BY due_at, id LIMIT $5 FOR UPDATE SKIP LOCKED) AS first""",
)
# Whatever changes a claimed delivery, apart from the renewal of its lease, changes its timeline or its notes.
_UNCHANGED = _Batch(
    """SELECT array_agg(b.id) FROM (SELECT * FROM {b} ORDER BY id) AS b CROSS JOIN LATERAL (
           SELECT FROM queue WHERE id = b.id AND status = 'sending' AND reference IS NOT DISTINCT FROM b.reference
           AND timeline::text = b.timeline::text AND notes::text = b.notes::text FOR UPDATE) AS found""",
    "id bigint, timeline json, notes json, reference text",
)
_KEY_USES = f"SELECT {', '.join(verbs.names(verbs.KEY_USE))} FROM idempotency_keys WHERE key = ANY ($1::bigint[])"
_ADD_KEY_USES = _Batch(
    """INSERT INTO idempotency_keys AS old ({names}) SELECT * FROM {b} ORDER BY key
       ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint, notification_id = excluded.notification_id,
           created_at = excluded.created_at
       WHERE old.notification_id = ANY ($5::bigint[])""",
    verbs.KEY_USE,
)


class PostgresVerbs(Verbs):
    def __init__(self, link: Link, now: Instant) -> None:
        self._link, self._now = link, now
        self._seen: set[int] = set()  # The notifications of the key uses that this transaction has read.

    def add_notifications(self, new: Sequence[Notification]) -> None:
        self._link.execute_all(_ADD_NOTIFICATIONS.of(new))

    def change_notifications(self, changed: Sequence[Notification]) -> None:
        self._link.execute_all(_CHANGE_NOTIFICATIONS.of([(each.id, each.data, each.options) for each in changed]))

    def key_uses(self, keys: Collection[int]) -> dict[int, KeyUse]:
        uses = [KeyUse(*row) for row in self._rows([(_KEY_USES, [array(keys, "bigint")])])] if keys else []
        self._seen.update(use.notification_id for use in uses)
        return {use.key: use for use in uses}

    def add_key_uses(self, new: Sequence[KeyUse]) -> None:
        """The key's own row serves as its lock: the second of two writers waits for it, and then finds it taken."""
        for cursor in self._link.execute_all(_ADD_KEY_USES.of(new, array(self._seen, "bigint"))):
            if cursor.rowcount < len(new):
                raise errors.SerializationFailure("Another node has used an idempotency key meanwhile.")

    def ready(self, lane: Lane, limit: int, tenants: Sequence[str] = ("",)) -> list[Delivery]:
        [(text,)] = self._rows([(_READY, [*lane, self._now, limit, array(tenants, "text")])])
        found: list[Delivery] = rows_decoder(Delivery).decode(text)
        return found

    def unchanged(self, claimed: Sequence[Delivery]) -> list[Delivery]:
        rows = self._rows(_UNCHANGED.of([(each.id, each.timeline, each.notes, each.reference) for each in claimed]))
        ids = {id for (found,) in rows for id in found or ()}
        return [each.as_stored() for each in claimed if each.id in ids]

    def renew(self, attempts: Sequence[tuple[int, int]], until: Instant) -> None:
        self._link.execute_all(_RENEW.of(attempts, until))

    def make_way(
        self, lines: Collection[int], live: Collection[int], ended: Collection[int], heads_of: Collection[int]
    ) -> list[Head]:
        deletes = [(sql, [array(ids, "bigint")]) for sql, ids in ((_DELETE_LIVE, live), (_DELETE_ENDED, ended)) if ids]
        # Each statement sees what was committed before it began, so the heads are read only once the lines are ours.
        cursors = self._link.execute_all([*locks.taking("lines", lines), *deletes, *_HEADS.of(heads_of)])
        return [Head(*row) for row in cursors[-1].fetchall()] if heads_of else []

    def write(self, writes: Writes) -> bool:
        rows = [*_ADD_ENDED.of(writes.ended), *_ADD_LIVE.of(writes.placed), *_UPDATE.of(writes.changed)]
        cursors = self._link.execute_all([*rows, *_PROMOTE.of(writes.vacated)])
        return bool(writes.vacated) and cursors[-1].rowcount > 0

    def _rows(self, statements: list[Statement]) -> list[tuple[Any, ...]]:
        return [row for cursor in self._link.execute_all(statements) for row in cursor.fetchall()]
