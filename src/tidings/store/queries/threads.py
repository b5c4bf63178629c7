"""The ids that providers have given to threads in chats."""

from collections.abc import Collection, Mapping

from tidings.store.database import Transaction


def by_key(tx: Transaction, keys: Collection[int]) -> dict[int, str]:
    return dict(tx.rows("SELECT key, thread_id FROM threads WHERE key IN batch(:keys, key bigint)", keys=keys))


def keep(tx: Transaction, threads: Mapping[int, str]) -> None:
    """Of two messages that each began the thread at the same moment, the first to be recorded is followed."""
    tx.run(
        """INSERT INTO threads (key, thread_id, used_at)
           SELECT key, thread_id, :now FROM batch(:rows, key bigint, thread_id text) AS b
           WHERE true ON CONFLICT (key) DO UPDATE SET used_at = excluded.used_at""",
        rows=sorted(threads.items()),
        now=tx.now,
    )
