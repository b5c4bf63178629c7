"""Idempotency keys that come in a flood.

Keys are random, so in a large store each would cost a page of its own to write. A flood's keys are therefore staged:
appended to `staged_keys`, and found through an index in the writer's memory. A cursor goes round all
possible keys once for every LAP that are staged, and files those that it passes, many to a page.
"""

from collections.abc import Collection, Sequence

from tidings.model.time import SECOND
from tidings.store.database import Transaction
from tidings.store.sqlite.staged_key_index import BUCKETS, StagedKeyIndex
from tidings.store.verbs import KEY_USE, KeyUse

STRIDE = 32  # The cursor passes a bucket for every so many keys.
LAP = BUCKETS * STRIDE
QUIET = 10 * SECOND  # With no flood for this long, what is staged gets filed anyway.

_COLUMNS = "key, fingerprint, notification_id, created_at"
_INDEXED = "staged_keys WHERE serial IN batch(:serials, serial bigint)"
_FILE = f"""INSERT INTO idempotency_keys ({_COLUMNS}) SELECT {_COLUMNS} FROM {{}}
            ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint,
                notification_id = excluded.notification_id, created_at = excluded.created_at
            WHERE excluded.created_at >= idempotency_keys.created_at"""


def uses(tx: Transaction, index: StagedKeyIndex | None, keys: Collection[int]) -> dict[int, KeyUse]:
    """The latest of each. A reader has no index, and goes through all that are staged."""
    serials = _catch_up(tx, index).serials(keys) if index else []
    staged = [_INDEXED] if serials else [] if index else ["staged_keys WHERE true"]
    sql = " UNION ALL ".join(
        f"SELECT {_COLUMNS} FROM {source} AND key IN batch(:keys, key bigint)"
        for source in ("idempotency_keys WHERE true", *staged)
    )
    found = tx.all(KeyUse, sql, keys=keys, serials=serials)
    return {use.key: use for use in sorted(found, key=lambda use: use.created_at)}


def file(tx: Transaction, new: Sequence[KeyUse]) -> None:
    tx.run(_FILE.format(f"batch(:rows, {KEY_USE}) AS b WHERE true"), rows=new)


def stage(tx: Transaction, index: StagedKeyIndex, new: Sequence[KeyUse]) -> None:
    """For uses made in this transaction."""
    _catch_up(tx, index)
    rows = [(serial, use.key, use.fingerprint, use.notification_id) for serial, use in enumerate(new, index.cursor + 1)]
    tx.run(
        """INSERT INTO staged_keys (serial, key, fingerprint, notification_id, created_at) SELECT *, :now FROM
           batch(:rows, serial bigint, key bigint, fingerprint bigint, notification_id bigint) AS b""",
        rows=rows,
        now=tx.now,
    )
    index.add(rows)
    _advance(tx, index, len(new))


def file_leftovers(tx: Transaction, index: StagedKeyIndex) -> bool:
    """A few thousand of those that a flood has left staged. Returns whether there may be more."""
    newest = tx.value("SELECT created_at FROM staged_keys ORDER BY serial DESC LIMIT 1")
    if newest is None or newest > tx.now - QUIET:
        return False
    _catch_up(tx, index)
    some = 64 * STRIDE
    are_few = tx.value("SELECT 1 FROM staged_keys LIMIT 1 OFFSET :some", some=some) is None
    _advance(tx, index, LAP if are_few else some)
    return not are_few


def file_all(tx: Transaction) -> None:
    tx.run(_FILE.format("staged_keys WHERE true ORDER BY key, serial"))
    tx.run("DELETE FROM staged_keys")


def _catch_up(tx: Transaction, index: StagedKeyIndex) -> StagedKeyIndex:
    """With what other processes, or this one before it restarted, have filed and staged."""
    if not index.is_current:
        cursor = tx.value("SELECT key_cursor FROM sequence")
        index.take(_passed(index.cursor, cursor))
        after = index.cursor
        sql = "SELECT serial, key FROM staged_keys WHERE serial > :after ORDER BY serial LIMIT 10000"
        while staged := tx.rows(sql, after=after):
            index.add(staged)
            after = staged[-1][0]
        index.cursor, index.is_current = cursor, True
        index.commit()  # All of that is stored already. After a rollback it would be read, and kept, once more.
    return index


def _advance(tx: Transaction, index: StagedKeyIndex, steps: int) -> None:
    if serials := index.take(_passed(index.cursor, index.cursor + steps)):
        tx.run(_FILE.format(_INDEXED), serials=serials)
    index.cursor += steps
    tx.run("UPDATE sequence SET key_cursor = :cursor", cursor=index.cursor)
    if index.cursor > LAP:  # It has been right round since these were staged.
        tx.run("DELETE FROM staged_keys WHERE serial <= :filed", filed=index.cursor - LAP)


def _passed(start: int, end: int) -> list[int]:
    return [stride % BUCKETS for stride in range(start // STRIDE, end // STRIDE)[:BUCKETS]]
