import asyncio

import pytest

from tests.campaigns.support import OFFER, Campaign, upload
from tests.support.harness import ok, problem
from tidings import AsyncClient
from tidings.features.campaigns import segments

PLAN, SEATS, VIP = "attributes.plan", "attributes.seats", "attributes.vip"
USERS = {
    "anna": {"locale": "de", "timezone": "Europe/Berlin", "attributes": {"plan": "pro", "seats": 5, "vip": True}},
    "bernd": {"locale": "de-AT", "attributes": {"plan": "pro", "seats": "5", "vip": 1}},
    "clara": {"locale": "de", "attributes": {"plan": "free", "seats": 10.5, "ends": "2027-03-01T23:30:00Z"}},
    "dan": {"locale": "en-GB", "attributes": {"plan": "Pro ", "seats": 1, "tags": ["beta"], "ends": "2027-03-02"}},
    "eve": {"attributes": {"plan": "x' OR '1'='1", "it's": "%"}},
}


@pytest.fixture
async def node(world):
    node = await world.start()
    await node.post("/v1/users/batch", users=[{"id": id, "email": f"{id}@example.com"} | u for id, u in USERS.items()])
    return node


async def preview(node, where, **more):
    return await node.post("/v1/audiences/preview", where=where, **more)


async def who(node, where, **more):
    return " ".join(each["id"] for each in (await preview(node, where, **more))["sample"])


async def test_a_value_a_list_and_each_test_choose_their_users(node):
    cases = [
        ({}, "anna bernd clara dan eve"),
        ({"locale": "de", PLAN: "pro"}, "anna"),
        ({"locale": ["DE", "de_at"]}, "anna bernd clara"),
        ({"timezone": "europe/berlin"}, "anna"),
        ({"locale": {"not": ["de", "de-AT"]}}, "dan eve"),
        ({"locale": {"not": "de", "exists": True}}, "bernd dan"),
        ({VIP: {"exists": False}}, "clara dan eve"),
        ({VIP: True}, "anna"),
        ({VIP: 1}, "bernd"),
        ({SEATS: 5.0}, "anna"),
        ({SEATS: "5"}, "bernd"),
        ({SEATS: {"gt": 1, "lte": 10.5}}, "anna clara"),
        ({SEATS: {"gte": 1, "lt": 5}}, "dan"),
        ({"attributes.ends": {"lte": "2027-03-01"}}, "clara"),
        ({"attributes.ends": {"gt": "2027-03-02T00:45:00+01:00"}}, "dan"),
        ({PLAN: "x' OR '1'='1", "attributes.it's": "%"}, "eve"),
        ({PLAN: "%"}, ""),
    ]
    assert [(where, await who(node, where)) for where, _ in cases] == cases
    assert (await node.get("/v1/audiences"))["items"] == []


async def test_a_date_is_a_whole_day_in_the_default_zone(world):
    node = await world.start(defaults={"timezone": "Asia/Tokyo"})
    await node.add_user("early")
    await world.go_to("2027-01-13T15:00:00Z")
    await node.add_user("late")
    for test, users in [
        ("2027-01-13", "early"),
        ({"gt": "2027-01-13"}, "late"),
        ({"lte": "2027-01-14"}, "early late"),
        ({"lt": "2027-01-13T15:00:00Z"}, "early"),
    ]:
        assert await who(node, {"created_at": test}) == users


async def test_cells_from_a_file_act_as_what_they_spell(world):
    node = await world.start()
    rows = "a;a@example.com;007;19,50;TRUE;31.01.2030\nb;b@example.com;12;5;FALSE;01.02.2030\nc;c@example.com;n/a;;;\n"
    await upload(node, "id;email;seats;spent;vip;due\n" + rows, "/v1/imports/users")
    cases = [
        ({SEATS: 7}, "a"),
        ({SEATS: "007"}, "a"),
        ({SEATS: {"gt": 9}}, "b"),
        ({"attributes.spent": {"gte": 19.5}}, "a"),
        ({VIP: False}, "b"),
        ({VIP: 1}, ""),
        ({"attributes.due": "2030-01-31"}, "a"),
        ({"attributes.due": {"gt": "2030-01-31"}}, "b"),
    ]
    assert [(where, await who(node, where)) for where, _ in cases] == cases
    [warning] = (await preview(node, {SEATS: {"gt": 9}}))["warnings"]
    assert ("a cell that does not clearly spell" in warning["detail"], warning["count"]) == (True, 1)


async def test_near_misses_are_counted_among_those_whom_nothing_else_rules_out(node):
    for where, words in [
        ({"locale": "de"}, "de is not de-AT"),
        ({"locale": {"not": "de"}}, "de is not de-AT"),
        ({"locale": "en", PLAN: {"not": "Pro "}}, "use the default, en"),
        ({SEATS: {"gte": 5}}, "compared with a number, and some have text"),
        ({PLAN: "pro"}, "other capitals or spaces"),
        ({"attributes.tags": "beta"}, "some have a list"),
    ]:
        [warning] = (await preview(node, where))["warnings"]
        assert words in warning["detail"]
        assert (warning["column"], warning["count"]) == (next(iter(where)), 1)
        assert (await node.post("/v1/audiences", where=where))["warnings"] == [warning]
    assert (await preview(node, {"locale": "de", PLAN: "free"}))["warnings"] == []


async def test_what_cannot_be_meant_is_refused_with_its_fix(node):
    for body, words in [
        ({"where": {"attributes.paln": "pro"}}, "no user has `attributes.paln`. Did you mean `attributes.plan`?"),
        ({"where": {"attributes.paln": {"exists": False}}}, "no user has `attributes.paln`"),
        ({"where": {"plan": "pro"}}, "write `attributes.plan`"),
        ({"where": {"time_zone": "UTC"}}, "Did you mean `timezone`?"),
        ({"where": {"timezone": "Europe/Berln"}}, "Europe/Berlin"),
        ({"where": {"locale": "German"}}, "not a language tag"),
        ({"where": {"locale": {"gt": "de"}}}, "has an order"),
        ({"where": {"created_at": {"gt": "last week"}}}, "like 2030-01-31"),
        ({"where": {PLAN: {"in": ["pro"]}}}, "there is no `in`"),
        ({"where": {PLAN: None}}, '{"exists": false}'),
        ({"where": {PLAN: {"exists": "no"}}}, "true or false"),
        ({"where": {PLAN: {}}}, "is empty"),
        ({"where": {PLAN: []}}, "1 to 1,000 values"),
        ({"where": {PLAN: [["pro"]]}}, "only with text"),
        ({"where": {f"attributes.{n}": 1 for n in range(51)}}, "more than 50 keys"),
        ({"where": {}, "channel": "email"}, "`subscribed_to` too"),
        ({"name": "Everyone"}, "Give `where`"),
    ]:
        for route in ("/v1/audiences", "/v1/audiences/preview"):
            assert words in problem(await node.api.post(route, json=body), 422)
    assert (await node.get("/v1/audiences"))["items"] == []


async def test_where_and_a_subscription_hold_together_in_the_campaign_that_follows(node, gateway):
    await node.put("/v1/users/clara/preferences", preferences=[{"kind": "marketing", "channel": "*", "enabled": False}])
    await node.add_template("offer", "marketing", **OFFER)
    async with AsyncClient(node.url, node.key) as client:
        segment = {"where": {"locale": ["de", "de-AT"]}, "subscribed_to": "marketing", "channel": "email"}
        counted = await client.preview_audience(**segment)
        audience = await client.create_audience(**segment, name="German")
    assert (counted.size, counted.checked, counted.sample[1].values) == (2, 5, {"locale": "de-AT"})
    assert (audience.size, audience.name) == (2, "German")

    made = await node.post("/v1/campaigns", audience=audience.id, template="offer", data={"coupon": "X"})
    await Campaign(node, made["id"]).act("start")
    assert await Campaign(node, made["id"]).state() == ("finished", {"sent": 2})
    assert sorted(each["to"] for each in gateway.taken) == ["anna@example.com", "bernd@example.com"]


async def test_every_page_is_searched_and_a_key_that_only_the_last_user_has_is_known(node):
    for first in range(0, 3000, 1000):
        users = [{"id": f"u{n:04}", "attributes": {"n": n}} for n in range(first, first + 1000)]
        await node.post("/v1/users/batch", users=users)
    await node.add_user("zoe", attributes={"rare": True})

    counted = await preview(node, {"attributes.n": {"gte": 100}})
    assert (counted["size"], counted["checked"], len(counted["sample"])) == (2900, 3006, 10)
    assert (await node.post("/v1/audiences", where={"attributes.n": {"gte": 100}}))["size"] == 2900
    assert await who(node, {"attributes.rare": True}) == "zoe"


async def test_a_user_who_is_erased_between_being_found_and_being_written_is_no_member(node, monkeypatch):
    loop, candidates = asyncio.get_running_loop(), segments.candidates

    def erase_before_the_last_page(tx, segment, after, limit):
        if after:
            ok(asyncio.run_coroutine_threadsafe(node.api.delete("/v1/users/anna"), loop).result())
        return candidates(tx, segment, after, limit)

    monkeypatch.setattr(segments, "candidates", erase_before_the_last_page)
    assert (await node.post("/v1/audiences", where={"locale": "de"}))["size"] == 1
