"""Named totals, kept up to date so that nothing ever has to count rows. Names are paths: depth/sms/bulk."""

from collections.abc import Collection, Mapping

from tidings.store.database import Transaction


def add(tx: Transaction, changes: Mapping[str, int]) -> None:
    if rows := sorted((name, change) for name, change in changes.items() if change):
        tx.run(
            """INSERT INTO counters (name, shard, value)
               SELECT name, :shard, change FROM batch(:rows, name text, change bigint) AS b
               WHERE true ON CONFLICT (name, shard) DO UPDATE SET value = counters.value + excluded.value""",
            rows=rows,
            shard=tx.shard,
        )


def get(tx: Transaction, name: str) -> int:
    return int(tx.value("SELECT sum(value) FROM counters WHERE name = :name", name=name) or 0)


def named(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    sql = "SELECT name, sum(value) FROM counters WHERE name IN batch(:names, name text) GROUP BY name"
    return {name: int(value) for name, value in tx.rows(sql, names=names)}


def drop(tx: Transaction, folder: str) -> None:
    tx.run("DELETE FROM counters WHERE name > :folder || '/' AND name < :folder || '0'", folder=folder)


def under(tx: Transaction, folder: str) -> dict[str, int]:
    """Every counter in a folder, by the rest of its name."""
    sql = "SELECT name, sum(value) FROM counters WHERE name > :folder || '/' AND name < :folder || '0' GROUP BY name"
    return {name[len(folder) + 1 :]: int(value) for name, value in tx.rows(sql, folder=folder)}
