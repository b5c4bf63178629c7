import asyncio
import re

from tests.operating.support import count, rows, status_of, tables
from tests.support.clock import until
from tests.support.harness import ok
from tests.topics.support import subscribe
from tidings.model.ids import STEP, first_id_at
from tidings.model.time import DAY, HOUR, to_text
from tidings.operations import retention
from tidings.service import Duties
from tidings.store.queries import pruning

HOURLY = {"retention": "1h", "inbox_retention": "1h"}


async def start(world, duties=None, **sections):
    node = await world.start(duties, **{"store": HOURLY} | sections)
    await node.add_user()
    return node


async def fill(node, size):
    """Ended notifications from the last moments, written straight into the store."""

    def work(tx):
        ids, timeline = list(tx.reserve_ids(size)), [[tx.now, "sent"]]
        source = "FROM batch(:ids, id bigint) AS b"
        values = "id, 'old', NULL, 'default', 'default', '{}', '{}', :now, NULL, 0, ''"
        tx.run(f"INSERT INTO notifications SELECT {values} {source}", ids=ids, now=tx.now)
        tx.run(
            f"""INSERT INTO history SELECT id + 1, 'old', 'sms', '', 'default', '+12025550100', :now, 'sent', NULL,
                'main', 1, NULL, :timeline, '{{}}', 0, '' {source}""",
            ids=ids,
            now=tx.now,
            timeline=timeline,
        )

    await node.service.runtime.db.write(work)


async def test_history_is_kept_for_thirty_days_unless_told_otherwise(world, tidings):
    attachment = {"filename": "a.txt", "content_base64": "aGk="}
    id = await tidings.send(user="ada", content={"email": {"subject": "s", "text": "t"}}, attachments=[attachment])
    await world.advance("29d")
    assert await status_of(tidings, id) == 200
    await world.advance("25h")
    assert await status_of(tidings, id) == 404
    assert [await count(tidings, table) for table in ("history", "attachments", "users")] == [0, 0, 1]


async def test_pruning_a_backlog_lets_what_is_due_through_and_keeps_what_is_scheduled(world, gateway):
    node = await start(world)
    now = world.clock.now()
    next_month = await node.text("next month", send_at=to_text(now + 31 * DAY))
    for number in range(10):
        await node.text(f"due {number}", send_at=to_text(now + 2 * HOUR))
    for _ in range(5):
        await fill(node, 20_000)
    await world.settle()

    world.clock.advance("2h")
    await until(lambda: len(gateway.taken) == 10)
    left = await node.service.runtime.db.read(lambda tx: tx.value("SELECT count(*) FROM notifications"))
    assert left > 50_000, "the ten waited for the pruning"

    await until(world._is_still, seconds=100)
    assert await count(node, "notifications") == 11
    assert await node.fate(next_month) == ("scheduled", "send_at")
    await world.advance("31d")
    assert gateway.texts[-1] == "next month"


async def test_the_retention_counts_from_a_notifications_end(world):
    node = await start(world)
    id = await node.text("late", send_at=to_text(world.clock.now() + 90 * 60_000))
    await world.advance("140m", step="10m")
    assert await node.fate(id) == ("sent", None)
    await world.advance("11m")
    assert await status_of(node, id) == 404
    assert await count(node, "reprieves") == 0


async def test_what_ended_soon_after_it_was_accepted_goes_without_being_put_aside(world):
    node = await start(world)
    id = await node.text("soon", send_at=to_text(world.clock.now() + 20_000))
    await world.advance("20s")
    await world.advance("3590s")
    assert (await status_of(node, id), await count(node, "reprieves")) == (200, 0)
    await world.advance("30s")
    assert await status_of(node, id) == 404


async def test_what_is_not_routed_yet_is_kept(world, gateway):
    node = await start(world, Duties(roles=["api", "scheduler"]))
    await node.text("waiting")
    await world.advance("3h", step="1h")
    await world.start(store=HOURLY)
    await world.settle()
    assert gateway.texts == ["waiting"]


async def test_the_items_of_a_pending_digest_are_kept(world, gateway):
    node = await start(world, kinds={"activity": {"digest": {"template": "digest", "window": "5h"}}})
    await node.add_template("digest", sms={"text": "{% for item in items %}{{ item.data.what }};{% endfor %}"})
    await node.add_template("event", "activity", sms={"text": "{{ what }}"})
    for what in "ab":
        await node.send(user="ada", template="event", data={"what": what})
    await world.advance("5h", step="30m")
    assert gateway.texts == ["a;b;"]
    await world.advance("2h", step="30m")
    assert await count(node, "notifications") == 0


async def test_what_must_stay_is_looked_at_once_in_each_retention(world, monkeypatch):
    node, looked_at, endings = await start(world), [], pruning.endings
    monkeypatch.setattr(pruning, "endings", lambda tx, ids: looked_at.extend(ids) or endings(tx, ids))
    await node.text("next month", send_at=to_text(world.clock.now() + 31 * DAY))
    await world.advance("110m", step="5m")
    await node.stop()
    await world.start(store=HOURLY)
    await world.settle()
    assert len(looked_at) == 1


async def test_an_idempotency_key_lasts_a_day_however_short_the_retention(world):
    node = await start(world)
    first = await node.text("once", idempotency_key="k")
    await world.advance("23h", step="1h")
    assert await node.text("once", idempotency_key="k") == first
    await world.advance("4h", step="1h")
    assert await count(node, "idempotency_keys") == 0


async def test_a_notification_is_found_by_its_key_for_as_long_as_it_is_kept(world, tidings):
    id = await tidings.text("once", idempotency_key="k")
    await world.advance("28d", step="7d")
    assert [each["id"] for each in (await tidings.get("/v1/notifications", idempotency_key="k"))["items"]] == [id]
    await world.advance("6d", step="2d")
    assert await count(tidings, "idempotency_keys") == 0


async def test_a_table_longer_than_a_slice_loses_its_old_rows_alone(world):
    node = await start(world)
    old, new = first_id_at(world.clock.now()), first_id_at(world.clock.now() + DAY)
    items = [(f"u{number % 7}", (new if number % 3 else old) + number * STEP) for number in range(3000)]
    sql = """INSERT INTO inbox SELECT user_id, seq, 0, '{}', false, 0, '', NULL, false
             FROM batch(:rows, user_id text, seq bigint) AS b"""
    await node.service.runtime.db.write(lambda tx: tx.run(sql, rows=items))
    await world.advance("2h")
    assert await count(node, "inbox") == 2000


async def test_all_that_traffic_leaves_behind_goes_in_time(world, gateway):
    hook = {"url": gateway.url, "secret": gateway.provider()["secret"], "retry": ["30d"]}
    sections = {"kinds": {"marketing": {"cap": {"limit": 5}}}, "channels": {"sms": {"daily_limit": 1}, "inbox": {}}}
    gateway.answer = lambda data: 200 if "content" in data else 500
    node = await start(world, webhooks={"old": hook}, **sections)
    id = await node.send(user="ada", kind="marketing", content={"sms": {"text": "a"}, "inbox": {"text": "a"}})
    await world.settle()
    await node.post(f"/v1/notifications/{id}/read")
    audience = ok(await node.api.post("/v1/audiences", content="id\nada\n", headers={"content-type": "text/csv"}))
    await node.add_template("offer", "marketing", inbox={"text": "b"})
    await node.put("/v1/workflows/offer", steps=[{"name": "bell", "template": "offer"}])
    await node.send(user="ada", workflow="offer", cancel_key="spring")
    await node.put("/v1/tenants/acme", daily_limit=10)
    await subscribe(node, "news", ["ada"], tenant="acme")
    await node.send(topics=["news"], tenant="acme", content={"sms": {"text": "b"}})
    await world.settle()
    campaign = await node.post("/v1/campaigns", audience=audience["id"], template="offer")
    await node.post(f"/v1/campaigns/{campaign['id']}/start")
    for sql in (
        "INSERT INTO receipts VALUES (1, 'main', 'ref', '{}', :now), (2, 'main', NULL, NULL, :now)",
        "INSERT INTO soft_bounces VALUES (1, 1, :now)",
        "INSERT INTO receipt_polls VALUES ('ticket', 'removed', 1, :now, :now)",
        "INSERT INTO threads VALUES (1, '1.2', :now)",
        "INSERT INTO revocations VALUES (1, :now)",
        f"INSERT INTO attempt_references VALUES ('ref', {first_id_at(world.clock.now()) + 1})",
        f"INSERT INTO inbox_marks VALUES ('bo', '', {first_id_at(world.clock.now())})",
    ):
        await node.service.runtime.db.write(lambda tx, sql=sql: tx.run(sql, now=tx.now))
    growing = {rule.table.name for rule in retention.rules(node.service.runtime.settings).values()} - {
        "idempotency_keys"
    }
    growing |= {"notifications", "history", "audiences", "members", "campaigns", "recipients"}
    growing |= {"broadcasts", "broadcast_topics"}
    assert [table for table in growing if not await count(node, table)] == []

    await node.stop()
    node = await world.start(store=HOURLY, **sections)
    await world.advance("32d", step="16d")
    assert [table for table in growing if await count(node, table)] == []
    left = await rows(node, "SELECT name FROM counters WHERE name NOT LIKE 'depth/%'")
    # A step's tally belongs to its workflow's version, and does not grow with the runs.
    assert sorted(re.sub(r"^steps/\d+/0/", "", name) for (name,) in left) == ["delivered", "sent", "taken"]


async def test_every_table_is_pruned_or_known_not_to_grow_with_traffic(tidings):
    pruned = {rule.table.name for rule in retention.rules(tidings.service.runtime.settings).values()}
    pruned |= {"reports", "report_changes", "broadcasts", "broadcast_topics"}
    pruned |= {"notifications", "history", "attachments", "reprieves", "counters", "console_sessions", "actions"}
    pruned |= {"audiences", "members", "campaigns", "recipients", "console_forms"}
    draining = {"queue", "unrouted", "staged_keys"}
    by_person = {"users", "devices", "preference_history", "suppressions", "opt_outs", "erasures"}
    by_person |= {"subscriptions", "topics", "scoped_choices"}
    by_setting = {"template_versions", "templates", "partials", "api_keys", "secrets", "pauses", "buckets", "kinds"}
    by_setting |= {"workflow_versions", "workflows", "schedules", "tenants", "tenant_providers"}
    fixed = {"provider_health", "webhook_health", "sequence", "migrations", "sweeps", "locks", "clock_steps"}
    fixed |= {"in_force"}
    assert await tables(tidings) - pruned - draining - by_person - by_setting - fixed == set()


async def test_two_nodes_prune_side_by_side(world):
    nodes = [await start(world), await world.start(store=HOURLY)]
    await fill(nodes[0], 3000)
    await world.advance("2h")
    assert await asyncio.gather(*(count(node, "history") for node in nodes)) == [0, 0]
    assert not any(loop.failure for node in nodes for loop in node.service.loops)
