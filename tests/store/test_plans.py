"""Hot statements and searches do little work on a large store, even one whose statistics say it is empty."""

import asyncio
from functools import partial

import pytest

from tests.support.clock import ManualClock
from tidings.model.deliveries import Delivery, Lane
from tidings.model.ids import STEP, first_id_at
from tidings.model.transitions import Transition
from tidings.model.users import ChoiceScope
from tidings.store.queries import (
    caps,
    deliveries,
    events,
    inbox,
    notifications,
    opt_outs,
    queue,
    receipts,
    scoped_choices,
    search,
    suppressions,
    topics,
    users,
)
from tidings.store.queries.search import Filters
from tidings.store.queries.topics import Subscription
from tidings.store.sqlite.transaction import SEGMENT_SIZE, SqliteTransaction

ROWS = 10_000  # In each table; half of the notifications are live.
NOW = ManualClock().now()
FIRST = first_id_at(NOW - 2 * ROWS * 1000)  # One notification a second, up to now.
GAP = first_id_at(1000)
LANE = Lane("sms", "", "bulk")


class Batch:
    def __init__(self, size):
        self.size = size
        self.keys = list(range(5000, 5000 + size))
        self.users = [f"u{n}" for n in self.keys]
        self.ended = [FIRST + n * GAP for n in self.keys]
        self.live = [FIRST + (ROWS + size * 10 + n) * GAP for n in range(size)]


_ID = f"{FIRST} + n * {GAP}"
_DELIVERY = f"{_ID} + 1, 'u' || (n % {ROWS}), 'sms', '', 'bulk', '+' || n, n"
_TENANT = "CASE WHEN n % 2 = 0 THEN '' ELSE 't' || (n % 10) END"
_ROWS = {
    "notifications": f"""{_ID}, 'u' || (n % {ROWS}), NULL, 'orders', 'bulk', '{{}}', '{{}}',
        {NOW - 2 * ROWS * 1000} + n * 1000, n / 100, 0, {_TENANT} FROM numbers""",
    "history": f"""{_DELIVERY}, CASE WHEN n % 1000 = 0 THEN 'dead' WHEN n % 2 = 0 THEN 'sent' ELSE 'delivered' END,
        NULL, 'main', 1, 'r' || n, '[]', '{{}}', 0, {_TENANT} FROM numbers WHERE n < {ROWS}""",
    "queue": f"""{_DELIVERY}, 'queued', NULL, NULL, 0, NULL, '[]', '{{}}', n, n, false, n, NULL, n, NULL,
        {_TENANT} FROM numbers WHERE n >= {ROWS}""",
    "unrouted": f"'bulk', {_ID} FROM numbers WHERE n >= {ROWS}",
    "users": f"'u' || n, n || '@example.com', '+' || n, '{{}}', '[]', 0, false FROM numbers WHERE n < {ROWS}",
    "devices": f"n, 'u' || n, 'fcm', 't' || n, NULL, 0, NULL FROM numbers WHERE n < {ROWS}",
    "idempotency_keys": f"n, n, {_ID}, 1 FROM numbers WHERE n < {ROWS}",
    "suppressions": f"n, 'sms', '+' || n, 'manual', 'all', 0, NULL, {_TENANT} FROM numbers WHERE n < {ROWS}",
    "subscriptions": f"{_TENANT}, 'topic' || (n % 3), 'u' || n, n FROM numbers",
    "scoped_choices": f"'u' || n, {_TENANT}, '', '[]', '[]' FROM numbers",
    "inbox_marks": f"'u' || n, {_TENANT}, n FROM numbers",
    "cap_uses": f"'u' || n, n, 'orders', 'sms', 1 FROM numbers WHERE n < {ROWS}",
    "webhook_events": f"""n, 'backend', NULL, '{{}}', 0, n, 'default', n, n, n, NULL, NULL
        FROM numbers WHERE n < {ROWS}""",
}


def fill(tx):
    numbers = "(SELECT n FROM batch(:numbers, n bigint) AS b) AS numbers"
    for table, rows in _ROWS.items():
        tx.run(f"INSERT INTO {table} SELECT {rows.replace('numbers', numbers)}", numbers=list(range(2 * ROWS)))


def move(tx, ids, status):
    batch = deliveries.live(tx, [id + 1 for id in ids])
    for delivery in batch:
        delivery.move(Transition(status), tx.now)
    deliveries.save(tx, batch)


def append(tx, size):
    ids = tx.reserve_ids(size)
    deliveries.save(tx, [Delivery(id + 1, "u", *LANE, "+1", 0, line=16_000 + id // STEP % size) for id in ids])


def find(**filters):
    return lambda tx: search.notifications(tx, Filters(**filters), None, 10)


def dead(**filters):
    return lambda tx: search.ended(
        tx, Filters(delivery_status="dead", **filters), beyond=None, limit=5, newest_first=True
    )


def hot(b):
    return {
        "unrouted": lambda tx: notifications.unrouted(tx, "bulk", b.size),
        "take_unrouted": lambda tx: notifications.take_unrouted(tx, "bulk", b.live),
        "by_id": lambda tx: notifications.by_id(tx, b.live),
        "erase_contents": lambda tx: notifications.erase_contents(tx, list(notifications.by_id(tx, b.live).values())),
        "key_uses": lambda tx: tx.verbs.key_uses(b.keys),
        "users": lambda tx: users.to_change(tx, b.users),
        "user by email": lambda tx: users.find(tx, email="9000@example.com", phone=None, after="", limit=10),
        "user by phone": lambda tx: users.find(tx, email=None, phone="+9000", after="", limit=10),
        "devices_of": lambda tx: users.devices_of(tx, b.users),
        "devices_by_token": lambda tx: users.devices_by_token(tx, ["t9000", "t9001"]),
        "suppressions": lambda tx: suppressions.by_key(tx, b.keys),
        "choices at addresses": lambda tx: [
            opt_outs.at_addresses(tx, channel, {key: f"+{key}" for key in b.keys})
            for channel in ("email", "sms", "push", "chat")
        ],
        "cap uses": lambda tx: caps.uses(tx, b.users, 0),
        "cap refund": lambda tx: caps.refund(tx, list(zip(b.users, b.keys, strict=True))),
        "references": lambda tx: receipts.deliveries_by_reference(tx, ["r9000", "r9001"]),
        "events": lambda tx: events.record_failures(tx, events.due(tx, "backend", b.size, besides=b.keys)),
        "lease events": lambda tx: events.lease(tx, b.keys, 0),
        "untried event": lambda tx: events.newest_untried(tx, "backend", "default"),
        "old events": lambda tx: events.queued_before(tx, "backend", "default", 0, b.size),
        "fronts": lambda tx: queue.fronts(tx, [LANE, Lane("sms", "", "default")]),
        "ready": lambda tx: tx.verbs.ready(LANE, b.size, ["", "t1", "t9"]),
        "tenant fronts": lambda tx: queue.tenant_fronts(tx, LANE, "", b.size),
        "count ready": lambda tx: [queue.count_ready(tx, LANE, "t5", b.size, others=each) for each in (False, True)],
        "wake_capped": lambda tx: queue.wake_capped(tx, "t5", 0, b.size),
        "being sent": lambda tx: queue.being_sent(tx, 150),
        "subscribers": lambda tx: topics.subscribers(tx, "t5", "topic1", "u5", b.size),
        "subscriptions": lambda tx: topics.existing(tx, [Subscription("t5", "topic1", each) for each in b.users]),
        "topics of a user": lambda tx: [topics.of_user(tx, "u5005", each, ("", ""), 10) for each in (None, "t5")],
        "scoped choices": lambda tx: scoped_choices.standing(tx, [ChoiceScope(each, "t5") for each in b.users]),
        "tenants' suppressions": lambda tx: suppressions.of_tenants(tx, ["+5005"]),
        "inbox revision": lambda tx: inbox.revision(tx, inbox.Box("u5005", "t5")),
        "to_wake": lambda tx: queue.to_wake(tx, "bulk", b.size),
        "next_wake": lambda tx: queue.next_wake(tx, "bulk"),
        "wake_quiet": lambda tx: queue.wake_quiet(tx, b.users),
        "lapsed": lambda tx: queue.lapsed(tx, b.size),
        "renew": lambda tx: tx.verbs.renew([(id + 1, 0) for id in b.live], 0),
        "merge keys": lambda tx: queue.with_merge_keys(tx, [15_000, 15_001]),
        "of_notifications": lambda tx: deliveries.of_notifications(tx, b.live + b.ended),
        "to_change": lambda tx: deliveries.to_change(tx, [id + step for id in b.live + b.ended for step in (1, 2)]),
        "append": lambda tx: append(tx, b.size),
        "claim": lambda tx: move(tx, b.live, "sending"),
        "unchanged": lambda tx: tx.verbs.unchanged(deliveries.live(tx, [id + 1 for id in b.live])),
        "settle": lambda tx: move(tx, b.live, "sent"),
    }


SEARCHES = {
    "newest": find(),
    "next page": lambda tx: search.notifications(tx, Filters(), FIRST + 5000 * GAP, 10),
    "user": find(user="u5000"),
    "to": find(to="+5000", until=NOW - ROWS * 1000),  # The queue has no index of addresses, to spare sending.
    "tenant": find(tenant="t5"),
    "unknown tenant": find(tenant="t2"),
    "campaign": find(campaign=50),
    "campaign and status": find(campaign=50, status="delivered"),
    "idempotency_key": find(idempotency_key=5000),
    "since": find(since=NOW - 3000),
    "until": find(until=NOW - ROWS * 1000),
    "channel": find(channel="sms"),
    "kind": find(kind="orders"),
    "dead": find(delivery_status="dead"),
    "dead since": find(delivery_status="delivered", since=NOW - 3000),
    "delivered until": find(delivery_status="delivered", until=NOW - 19_000 * 1000),
    "failed": find(status="failed"),
    "delivered": find(status="delivered"),
    "queued": find(status="queued"),
    "scheduled": find(status="scheduled"),
    "retrying": find(delivery_status="retrying"),
    "sending": find(delivery_status="sending"),
    "dead letters": dead(),
    "dead letters of a user": dead(user="u5000"),
    "dead letters by id": dead(delivery_ids=[FIRST + 5000 * GAP + 1]),
}


def rows_read(tx, work):
    if isinstance(tx, SqliteTransaction):
        steps = []  # Passing over a row takes its virtual machine at least three.
        tx._connection.set_progress_handler(lambda: steps.append(1) or False, 30)
        work(tx)
        tx._connection.set_progress_handler(None)
        return len(steps) * 10
    sql = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
             WHERE relnamespace = 'public'::regnamespace"""
    before = tx.value(sql)
    work(tx)
    return tx.value(sql) - before


async def costs_of(db, works):
    return {name: await db.write(partial(rows_read, work=work)) for name, work in works.items()}


async def too_costly(db):
    costs = await costs_of(db, hot(Batch(10)) | SEARCHES)
    assert await db.write(lambda tx: rows_read(tx, lambda tx: tx.rows("SELECT max(attempts) FROM queue"))) > ROWS / 2
    return {name: cost for name, cost in costs.items() if cost > ROWS / 3}


@pytest.mark.store("sqlite")
async def test_nothing_hot_reads_a_whole_table_on_sqlite(db):
    await db.write(fill)

    assert await too_costly(db) == {}


@pytest.mark.store("postgres")
@pytest.mark.parametrize("statistics", ["none", "from when it had drained", "fresh"])
async def test_nothing_hot_reads_a_whole_table_on_postgres(db, postgres_server, postgres_url, statistics):
    def sql(statement):
        return asyncio.to_thread(postgres_server.sql, statement, postgres_url)

    await sql(";".join(f"ALTER TABLE {table} SET (autovacuum_enabled = false)" for table in _ROWS))
    if statistics == "from when it had drained":
        await db.write(fill)
        await sql(";".join(f"DELETE FROM {table}" for table in _ROWS))
        await sql("VACUUM (ANALYZE, TRUNCATE false) queue, unrouted, webhook_events")
        await sql("VACUUM notifications, history, users, devices, idempotency_keys, suppressions, cap_uses")
        await sql("VACUUM subscriptions, scoped_choices, inbox_marks")
    await db.write(fill)
    if statistics == "fresh":
        await sql("ANALYZE")

    assert await too_costly(db) == {}


async def test_a_page_costs_little_however_much_one_user_has_had(db):
    await db.write(fill)
    for sql in ("UPDATE notifications SET user_id = 'busy'", "UPDATE history SET user_id = 'busy', address = '+1'"):
        await db.write(lambda tx, sql=sql: tx.run(f"{sql}, shelf = (id - {FIRST}) / {4000 * GAP}"))
    await db.write(lambda tx: tx.run(f"UPDATE sequence SET flooded = {ROWS * SEGMENT_SIZE}"))  # The rest are pruned.
    pages = {"user": find(user="busy"), "to": find(to="+1", until=NOW - ROWS * 1000)}

    assert [len(await db.read(page)) for page in pages.values()] == [10, 10]
    assert {name: cost for name, cost in (await costs_of(db, pages)).items() if cost > ROWS / 3} == {}


async def test_a_batch_costs_no_more_for_each_row_when_it_is_large(db):
    await db.write(fill)

    small, large = await costs_of(db, hot(Batch(10))), await costs_of(db, hot(Batch(300)))

    assert {name: cost for name, cost in large.items() if cost > 2 * 30 * (small[name] + 10)} == {}
