import csv
import io
from datetime import date
from random import Random

import pytest

from tests.cli.conftest import cli, local
from tests.client.conftest import connect
from tests.receipts.support import report
from tests.reports.support import MEASURES, counts
from tests.support.clock import instant
from tests.support.harness import problem
from tidings.model.time import DAY, HOUR, to_text
from tidings.service import Duties

__all__ = ["cli", "connect", "local"]

ONE = {"sent": 1}


@pytest.fixture
async def shop(tidings):
    await tidings.add_template("order", "orders", sms={"text": "Shipped"}, email={"subject": "Hi", "text": "Shipped"})
    await tidings.read(await tidings.send(user="ada", template="order"))
    await tidings.read(await tidings.text("Literal", kind="login"))
    return tidings


async def rows_kept(node):
    return await node.service.runtime.db.read(lambda tx: tx.value("SELECT count(*) FROM reports"))


async def test_a_report_is_the_same_at_once_as_after_its_changes_are_folded(shop, world):
    for is_folded in (False, True):
        assert bool(await rows_kept(shop)) == is_folded
        assert await counts(shop) == {None: ONE, "order": {"sent": 2}}
        assert await counts(shop, "kind,channel", channel="sms") == {("login", "sms"): ONE, ("orders", "sms"): ONE}
        assert await counts(shop, "day,provider", template="order") == {("2027-01-13", "main"): {"sent": 2}}
        assert await counts(shop, "hour") == {"2027-01-13T12:00:00Z": {"sent": 3}}
        assert await counts(shop, "campaign,tenant", kind="login") == {(None, None): ONE}
        assert await counts(shop, template="x' OR '1'='1") == {}
        await world.advance("5s")


async def test_an_item_has_only_its_own_keys_and_the_default_is_thirty_days(shop):
    found = await shop.get("/v1/reports", by=["Day", " channel"])

    assert (found["by"], found["since"], found["until"]) == (["day", "channel"], "2026-12-15T00:00:00Z", None)
    assert found["items"][0] == dict.fromkeys(MEASURES, 0) | {"day": "2027-01-13", "channel": "email", "sent": 1}


async def test_it_is_exact_where_no_scheduler_runs(world):
    node = await world.start(Duties(roles=("api", "worker")))
    await node.add_user()
    await node.read(await node.text("Hello"))
    await world.advance("1h")

    assert (await rows_kept(node), await counts(node, "channel")) == (0, {"sms": ONE})


async def test_a_late_receipt_changes_the_day_of_the_send_and_a_replay_takes_back_its_failure(world, gateway):
    tidings = await world.start(channels={"sms": {"retry": []}})
    await tidings.add_user()
    await tidings.read(await tidings.text("Bounces"))
    gateway.answer = 503
    await tidings.read(await tidings.text("Dies"))
    await world.advance("1d")
    assert await counts(tidings, "day") == {"2027-01-13": {"sent": 1, "failed": 1}}

    gateway.answer = 200
    await tidings.post("/v1/dead-letters/replay", all=True)
    await report(tidings, "delivered", id=gateway.taken[0]["id"])
    assert await counts(tidings, "day") == {"2027-01-13": {"sent": 1, "delivered": 1}, "2027-01-14": ONE}
    await report(tidings, "bounced", id=gateway.taken[0]["id"])
    assert await counts(tidings, "day") == {"2027-01-13": {"failed": 1}, "2027-01-14": ONE}


async def test_a_send_at_that_has_passed_counts_today(tidings):
    await tidings.read(await tidings.text("Late", send_at="2027-01-01T00:00:00Z"))

    assert await counts(tidings, "day") == {"2027-01-13": ONE}


async def test_any_period_adds_up_the_months_days_and_hours_in_it(tidings, world):
    random, times = Random(1), []
    for gap in [*(random.randrange(9 * 24) for _ in range(24)), *(random.randrange(20) for _ in range(12))]:
        await world.go_to(world.clock.now() + gap * HOUR)
        await tidings.read(await tidings.text("Hello"))
        times.append(world.clock.now())

    for _ in range(60):
        since, until = sorted(random.choice(times) + random.randrange(-DAY, DAY) for _ in range(2))
        found = await tidings.get("/v1/reports", since=to_text(since), until=to_text(until))
        start, stop = instant(found["since"]), instant(found["until"])
        rounding = HOUR if since > times[-1] - 7 * DAY else DAY
        assert since - rounding < start <= since < until <= stop < until + rounding
        assert found["totals"]["sent"] == sum(start <= each < stop for each in times)


@pytest.mark.parametrize(
    ("since", "meant"),
    [
        ("2027-01-02", "2027-01-02T00:00:00Z"),
        ("2027-01-13T09:30:00+01:00", "2027-01-13T08:00:00Z"),
        (" 2027-01-13 09:30 ", "2027-01-13T09:00:00Z"),
        ("6H", "2027-01-13T06:00:00Z"),
        ("10d", "2027-01-03T00:00:00Z"),
        ("0001-01-01", "2025-12-09T00:00:00Z"),
    ],
)
async def test_a_time_is_read_as_people_write_it_and_the_reply_says_what_was_meant(shop, since, meant):
    found = await shop.get("/v1/reports", since=since, until="9999-12-31T23:59:59-12:00")

    assert (found["since"], found["totals"]["sent"]) == (meant, 3)


async def test_a_mistake_is_named(tidings):
    for query, words in [
        ({"by": "templte"}, "Did you mean `template`?"),
        ({"by": "day,kind,channel"}, "one or two"),
        ({"by": ""}, "one or two"),
        ({"by": "hour,tenant"}, "by=day"),
        ({"by": "hour", "since": "9d"}, "kept for 7 days"),
        ({"since": "01/02/2027"}, "2030-01-31"),
        ({"until": "yesterday"}, "`until` cannot be"),
        ({"since": "2027-01-02", "until": "2027-01-02"}, "give the next"),
        ({"campaign": "Spring"}, "cmp_"),
        ({"user": "ada"}, "user"),
    ]:
        assert words in problem(await tidings.api.get("/v1/reports", params=query), 422), query


async def test_hours_are_kept_for_a_week_and_the_rest_for_four_hundred_days(shop, world):
    await world.advance("7d")
    assert await counts(shop, "hour", since="7d") == {"2027-01-13T12:00:00Z": {"sent": 3}}
    with_hours = await rows_kept(shop)
    await world.advance("393d")
    assert await counts(shop, "day", since="999d") == {"2027-01-13": {"sent": 3}}
    assert await counts(shop, "channel", since="999d") == {"email": ONE, "sms": {"sent": 2}}
    assert 0 < await rows_kept(shop) < with_hours
    await world.advance("1d")
    assert (await counts(shop, since="999d"), await rows_kept(shop)) == ({}, 0)


async def test_a_deleted_template_keeps_its_name(shop, world):
    await shop.api.delete("/v1/templates/order")
    await world.advance("5s")

    assert await counts(shop, kind="orders") == {"order": {"sent": 2}}


async def test_a_tenants_own_provider_is_named_only_where_tenants_are_told_apart(world, gateway):
    own = await world.gateway()
    tidings = await world.start(server={"allow_private": ["127.0.0.1"], "encryption_key": "for this test alone, " * 2})
    await tidings.add_user()
    await tidings.put("/v1/tenants/acme")
    await tidings.put("/v1/tenants/acme/providers/own", **own.provider(), channels=["sms"])
    await tidings.read(await tidings.text("Theirs", tenant="acme"))
    await tidings.read(await tidings.text("Ours"))

    for _ in range(2):
        assert await counts(tidings, "provider") == {"(tenants)": ONE, "main": ONE}
        assert await counts(tidings, "provider", tenant="acme") == {"acme/own": ONE}
        assert await counts(tidings, "tenant", provider="acme/own") == {"acme": ONE}
        assert await counts(tidings, "channel", provider="acme/own") == {"sms": ONE}
        await world.advance("5s")


async def test_the_csv_has_the_same_items_and_no_formula(shop):
    await shop.put("/v1/tenants/-1+2")
    await shop.read(await shop.text("Hello", tenant="-1+2"))

    reply = await shop.api.get("/v1/reports", params={"by": "tenant,channel", "channel": "sms", "format": "csv"})

    assert reply.headers["content-type"].startswith("text/csv")
    assert list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig")))) == [
        ["tenant", "channel", *MEASURES],
        ["", "sms", "2", *"0" * 7],
        ["'-1+2", "sms", "1", *"0" * 7],
    ]


async def test_the_clients_read_it(shop, connect):
    found = await connect(shop.url, shop.key).get_report(["day", "channel"], since=date(2027, 1, 13), kind="orders")

    assert [(each.day, each.channel, each.sent) for each in found.items] == [
        ("2027-01-13", "email", 1),
        ("2027-01-13", "sms", 1),
    ]


async def test_the_command_prints_the_same(shop, cli):
    lines = [line.split()[:3] for line in (await cli("report --by template --by channel --since 7d")).ok.splitlines()]
    file = await shop.api.get("/v1/reports", params={"format": "csv", "kind": "orders"})

    assert lines[1:] == [["-", "sms", "1"], ["order", "email", "1"], ["order", "sms", "1"], ["(total)", "3", "0"]]
    assert (await cli("report --json")).json == await shop.get("/v1/reports")
    assert (await cli("report --csv --kind orders")).ok == file.content.decode()
    assert "Did you mean `day`?" in (await cli("report --by dya --csv")).error
