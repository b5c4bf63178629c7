"""Idempotency keys.

Keys are random, so in a large store each would cost a page of its own to write. A flood's keys on SQLite are
therefore staged: appended to `staged_keys`, and found through hints in the writer's memory. A cursor goes round all
possible keys once for every LAP that are staged, and files those that it passes, many to a page.
"""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.time import SECOND, Instant
from tidings.store.database import Transaction
from tidings.store.unfiled import BUCKETS, Unfiled

STRIDE = 32  # The cursor passes a bucket for every so many keys.
LAP = BUCKETS * STRIDE
QUIET = 10 * SECOND  # With no flood for this long, what is staged gets filed anyway.

_COLUMNS = "key, fingerprint, notification_id, created_at"
_HINTED = "staged_keys WHERE serial IN batch(:serials, serial bigint)"
_FILE = f"""INSERT INTO idempotency_keys ({_COLUMNS}) SELECT {_COLUMNS} FROM {{}}
            ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint,
                notification_id = excluded.notification_id, created_at = excluded.created_at
            WHERE excluded.created_at >= idempotency_keys.created_at"""

LATEST_USE = """SELECT max(notification_id) FROM (
                    SELECT notification_id FROM idempotency_keys WHERE key = :idempotency_key
                    UNION ALL SELECT notification_id FROM staged_keys WHERE key = :idempotency_key) AS uses"""


class KeyUse(Struct, array_like=True, gc=False):
    key: int
    fingerprint: int
    notification_id: int
    created_at: Instant


def uses(tx: Transaction, keys: Collection[int], since: Instant) -> dict[int, KeyUse]:
    """The latest of each. A reader has no hints, and goes through all that are staged."""
    if not keys:
        return {}
    serials = _catch_up(tx, tx.unfiled).serials(keys) if tx.unfiled else []
    staged = [_HINTED] if serials else [] if tx.unfiled else ["staged_keys WHERE true"]
    sql = " UNION ALL ".join(
        f"SELECT {_COLUMNS} FROM {source} AND key IN batch(:keys, key bigint) AND created_at > :since"
        for source in ("idempotency_keys WHERE true", *staged)
    )
    found = tx.all(KeyUse, sql, keys=keys, since=since, serials=serials)
    return {use.key: use for use in sorted(found, key=lambda use: use.created_at)}


def file(tx: Transaction, new: Sequence[KeyUse]) -> None:
    if new:
        given = "batch(:rows, key bigint, fingerprint bigint, notification_id bigint, created_at bigint) AS b"
        tx.run(_FILE.format(f"{given} WHERE true"), rows=new)


def add(tx: Transaction, new: Sequence[KeyUse]) -> None:
    """For uses made in this transaction."""
    if not (tx.unfiled and tx.is_flood(len(new))):
        file(tx, new)
        return
    unfiled = _catch_up(tx, tx.unfiled)
    rows = [
        (serial, use.key, use.fingerprint, use.notification_id) for serial, use in enumerate(new, unfiled.cursor + 1)
    ]
    tx.run(
        """INSERT INTO staged_keys (serial, key, fingerprint, notification_id, created_at) SELECT *, :now FROM
           batch(:rows, serial bigint, key bigint, fingerprint bigint, notification_id bigint) AS b""",
        rows=rows,
        now=tx.now,
    )
    unfiled.add(rows)
    _advance(tx, unfiled, len(new))


def file_leftovers(tx: Transaction) -> bool:
    """A few thousand of those that a flood has left staged. Returns whether there may be more."""
    newest = tx.value("SELECT created_at FROM staged_keys ORDER BY serial DESC LIMIT 1")
    if not tx.unfiled or newest is None or newest > tx.now - QUIET:
        return False
    unfiled, some = _catch_up(tx, tx.unfiled), 64 * STRIDE
    are_few = tx.value("SELECT 1 FROM staged_keys LIMIT 1 OFFSET :some", some=some) is None
    _advance(tx, unfiled, LAP if are_few else some)
    return not are_few


def file_all(tx: Transaction) -> None:
    tx.run(_FILE.format("staged_keys WHERE true ORDER BY key, serial"))
    tx.run("DELETE FROM staged_keys")


def _catch_up(tx: Transaction, unfiled: Unfiled) -> Unfiled:
    """With what other processes, or this one before it restarted, have filed and staged."""
    if not unfiled.is_current:
        cursor = tx.value("SELECT key_cursor FROM sequence")
        unfiled.take(_passed(unfiled.cursor, cursor))
        after = unfiled.cursor
        sql = "SELECT serial, key FROM staged_keys WHERE serial > :after ORDER BY serial LIMIT 10000"
        while staged := tx.rows(sql, after=after):
            unfiled.add(staged)
            after = staged[-1][0]
        unfiled.cursor, unfiled.is_current = cursor, True
        unfiled.commit()  # All of that is stored already. After a rollback it would be read, and kept, once more.
    return unfiled


def _advance(tx: Transaction, unfiled: Unfiled, steps: int) -> None:
    if serials := unfiled.take(_passed(unfiled.cursor, unfiled.cursor + steps)):
        tx.run(_FILE.format(_HINTED), serials=serials)
    unfiled.cursor += steps
    tx.run("UPDATE sequence SET key_cursor = :cursor", cursor=unfiled.cursor)
    if unfiled.cursor > LAP:  # It has been right round since these were staged.
        tx.run("DELETE FROM staged_keys WHERE serial <= :filed", filed=unfiled.cursor - LAP)


def _passed(start: int, end: int) -> list[int]:
    return [stride % BUCKETS for stride in range(start // STRIDE, end // STRIDE)[:BUCKETS]]
