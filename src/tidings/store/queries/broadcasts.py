"""Broadcasts, their turns at each topic, and the counts of their recipients."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from tidings.model.ids import LAST_ID
from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.model.topics import Broadcast
from tidings.store.database import Transaction
from tidings.store.queries import counters
from tidings.store.verbs import names

_COLUMNS = """id bigint, tenant text, topics json, sends text, is_workflow boolean, priority text, turn bigint,
              created_at bigint, cancelled boolean, expected bigint, fed bigint, fed_up_to text, fed_at bigint,
              swept_up_to bigint, wake_at bigint, behind bigint, plan json"""
_WITHOUT_PLAN = f"SELECT {', '.join(names(_COLUMNS)[:-1])}, NULL AS plan FROM broadcasts"
_PROGRESS = ("cancelled", "expected", "fed", "fed_up_to", "fed_at", "swept_up_to", "wake_at", "behind")


def topic(priority: Priority) -> str:
    """On which the feeder hears that it may have something to do."""
    return f"broadcasts/{priority}"


def lock(tx: Transaction, priorities: Collection[Priority]) -> None:
    """Held by whoever changes a broadcast. One that waits for another can then never miss its end."""
    tx.lock("broadcasts", priorities)


def add(tx: Transaction, new: Sequence[Broadcast]) -> None:
    tx.run(
        f"INSERT INTO broadcasts ({', '.join(names(_COLUMNS))}) SELECT * FROM batch(:rows, {_COLUMNS}) AS b", rows=new
    )
    tx.run(
        """INSERT INTO broadcast_topics (tenant, topic, broadcast_id, priority, turn)
           SELECT * FROM batch(:rows, tenant text, topic text, id bigint, priority text, turn bigint) AS b""",
        rows=[(each.tenant, name, each.id, each.priority, each.turn) for each in new for name in each.topics],
    )
    for priority in {each.priority for each in new}:
        tx.announce(topic(priority))


def by_id(
    tx: Transaction, ids: Collection[int], locking: Literal["", "FOR UPDATE", "FOR KEY SHARE"] = ""
) -> dict[int, Broadcast]:
    """Without their plans."""
    sql = f"{_WITHOUT_PLAN} WHERE id IN batch(:ids, id bigint) ORDER BY id {locking}"
    return {each.id: each for each in tx.all(Broadcast, sql, ids=list(ids))} if ids else {}


def with_plan(tx: Transaction, id: int) -> Broadcast | None:
    return tx.one(Broadcast, "SELECT * FROM broadcasts WHERE id = :id", id=id)


def find(tx: Transaction, tenant: str | None, name: str | None, before: int | None, limit: int) -> list[Broadcast]:
    """Newest first. With None for the tenant, of every tenant, unless a topic is named."""
    where = "id < :before" + " AND tenant = :tenant" * (tenant is not None)
    if name is not None:
        where = """id IN (SELECT broadcast_id FROM broadcast_topics WHERE tenant = :tenant AND topic = :topic
                   AND broadcast_id < :before ORDER BY broadcast_id DESC LIMIT :limit)"""
    sql = f"{_WITHOUT_PLAN} WHERE {where} ORDER BY id DESC LIMIT :limit"
    return tx.all(Broadcast, sql, tenant=tenant or "", topic=name, before=before or LAST_ID, limit=limit)


def due(tx: Transaction, priority: Priority, limit: int) -> list[Broadcast]:
    sql = f"{_WITHOUT_PLAN} WHERE priority = :priority AND wake_at <= :now ORDER BY wake_at, id LIMIT :limit"
    return tx.all(Broadcast, sql, priority=priority, now=tx.now, limit=limit)


def next_wake(tx: Transaction, priority: Priority, after: Instant = -1) -> Instant | None:
    sql = "SELECT min(wake_at) FROM broadcasts WHERE priority = :priority AND wake_at > :after"
    wake_at: Instant | None = tx.value(sql, priority=priority, after=after)
    return wake_at


def ahead_of(tx: Transaction, broadcast: Broadcast) -> int | None:
    """The latest of the earlier ones that share a topic with it, and still have subscribers to feed."""
    sql = """SELECT max((SELECT broadcast_id FROM broadcast_topics WHERE turn IS NOT NULL AND tenant = :tenant
                 AND topic = b.topic AND priority = :priority AND (turn, broadcast_id) < (:turn, :id)
                 ORDER BY turn DESC, broadcast_id DESC LIMIT 1)) FROM batch(:topics, topic text) AS b"""
    named = {name: getattr(broadcast, name) for name in ("tenant", "topics", "priority", "turn", "id")}
    id: int | None = tx.value(sql, **named)
    return id


def save(tx: Transaction, broadcast: Broadcast) -> None:
    sql = f"UPDATE broadcasts SET {', '.join(f'{name} = :{name}' for name in _PROGRESS)} WHERE id = :id"
    tx.run(sql, id=broadcast.id, **{name: getattr(broadcast, name) for name in _PROGRESS})
    tx.announce(topic(broadcast.priority))


def end_feeding(tx: Transaction, broadcast: Broadcast) -> None:
    """Forgets what it sent, and wakes those that waited for it. The caller then saves it."""
    broadcast.fed_at, broadcast.fed_up_to, broadcast.behind = tx.now, "", None
    tx.run("UPDATE broadcasts SET plan = NULL WHERE id = :id", id=broadcast.id)
    _at_topics(tx, "UPDATE broadcast_topics SET turn = NULL", broadcast)
    tx.run("UPDATE broadcasts SET behind = NULL, wake_at = :now WHERE behind = :id", id=broadcast.id, now=tx.now)


def made_by(tx: Transaction, broadcast: Broadcast, limit: int) -> list[int]:
    """The next of its notifications, or of its runs, that have not been swept."""
    source = "runs WHERE broadcast_id" if broadcast.is_workflow else "notifications WHERE campaign_id"
    sql = f"SELECT id FROM {source} = :id AND id > :after ORDER BY id LIMIT :limit"
    return [id for (id,) in tx.rows(sql, id=broadcast.id, after=broadcast.swept_up_to, limit=limit)]


def count(tx: Transaction, changes: Mapping[tuple[int, str], int]) -> None:
    """By broadcast and status."""
    counters.add(tx, {f"{_folder(id)}/{status}": change for (id, status), change in changes.items()})


def totals(tx: Transaction, id: int) -> Counter[str]:
    return Counter(counters.under(tx, _folder(id)))


def prune(tx: Transaction, before: Instant, limit: int = 100) -> bool:
    """Some of those that were fed by then. One that still has something pending is looked at again later."""
    sql = f"{_WITHOUT_PLAN} WHERE fed_at < :before ORDER BY fed_at LIMIT :limit"
    for each in (found := tx.all(Broadcast, sql, before=before, limit=limit)):
        if (counts := totals(tx, each.id))["queued"] or counts["scheduled"]:
            tx.run("UPDATE broadcasts SET fed_at = :now WHERE id = :id", id=each.id, now=tx.now)
        else:
            delete(tx, each)
    return len(found) == limit


def delete(tx: Transaction, broadcast: Broadcast) -> None:
    tx.run("DELETE FROM broadcasts WHERE id = :id", id=broadcast.id)
    _at_topics(tx, "DELETE FROM broadcast_topics", broadcast)
    counters.drop(tx, _folder(broadcast.id))


def _at_topics(tx: Transaction, change: str, broadcast: Broadcast) -> None:
    sql = f"{change} WHERE tenant = :tenant AND topic IN batch(:topics, topic text) AND broadcast_id = :id"
    tx.run(sql, tenant=broadcast.tenant, topics=broadcast.topics, id=broadcast.id)


def _folder(id: int) -> str:
    return f"broadcast/{id}"
