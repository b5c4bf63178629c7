import asyncio
from urllib.parse import quote

import pytest

from tests.support.harness import problem

PUSH = {"push": {"title": "Hi", "text": "there"}}


async def test_every_spelling_of_a_phone_number_is_stored_as_one(world):
    tidings = await world.start(defaults={"phone_region": "US"})

    for typed in ("+1 202 555 0142", "(202) 555-0142", "12025550142", "\u202d+1 202 555 0142\u202c"):
        assert (await tidings.add_user(phone=typed))["phone"] == "+12025550142"
        assert len((await tidings.get("/v1/users", phone=typed))["items"]) == 1


async def test_without_a_region_a_number_needs_its_country_code(tidings):
    for typed in ("(202) 555-0142", "12025550142"):
        assert "phone_region" in problem(await tidings.api.put("/v1/users/ada", json={"phone": typed}), 422)


async def test_ids_are_text_and_reachable_on_every_route(tidings, gateway):
    ids = ["a+b@example.com", "007", "7", "zoë & co?"]
    for id in ids:
        path = f"/v1/users/{quote(id, safe='')}"
        await tidings.put(path, name=id)
        await tidings.post(f"{path}/devices", token=f"token-{ids.index(id)}", platform="fcm")
        await tidings.read(await tidings.send(user=id, content=PUSH))
        assert (await tidings.get(path))["name"] == id
        assert (await tidings.get(f"{path}/preferences"))["preferences"] == []
        assert [each["user"] for each in (await tidings.get("/v1/notifications", user=id))["items"]] == [id]

    await tidings.read(await tidings.send(user=7, content=PUSH))

    assert [data["user"] for data in gateway.taken] == [*ids, "7"]


@pytest.mark.parametrize("id", ["a+b@example.com", "007", "zoë & co?"])
async def test_such_a_user_can_choose_sign_in_export_and_leave(tidings, id):
    path = f"/v1/users/{quote(id, safe='')}"
    await tidings.put(path, name="Zoë")
    device = await tidings.post(f"{path}/devices", token="token", platform="fcm")
    await tidings.put(f"{path}/preferences", preferences=[{"kind": "orders", "channel": "*", "enabled": False}])
    me = await tidings.client((await tidings.post(f"{path}/tokens"))["token"])

    assert (await me.get("/v1/me/devices")).json() == await tidings.get(f"{path}/devices")
    assert (await tidings.get(f"{path}/export"))["user"]["id"] == id
    for gone in (f"{path}/devices/{device['id']}", path):
        assert (await tidings.api.delete(gone)).is_success
    assert (await tidings.api.get(path)).status_code == 404


async def test_twenty_sends_that_each_carry_the_same_new_user_make_one_user(tidings, gateway, world):
    user = {"id": "bo", "phone": "+12025550143"}

    ids = await asyncio.gather(*(tidings.text("hi", user=user) for _ in range(20)))

    await world.settle()
    assert len(set(ids)) == len(gateway.taken) == 20
    assert [each["id"] for each in (await tidings.get("/v1/users"))["items"]] == ["ada", "bo"]


async def test_put_sets_what_is_given_merges_maps_and_clears_with_null(tidings):
    await tidings.put("/v1/users/ada", attributes={"plan": "pro", "seats": 3}, addresses={"chat": "#ada"})

    user = await tidings.put(
        "/v1/users/ada", phone=None, locale="pt_br", timezone="europe/paris", attributes={"plan": None}
    )

    assert (user["name"], user["phone"], user["locale"], user["timezone"]) == ("Ada", None, "pt-BR", "Europe/Paris")
    assert (user["attributes"], user["addresses"]) == ({"seats": 3}, {"chat": "#ada"})
    assert await tidings.get("/v1/users/ada") == user


async def test_bad_fields_are_refused_by_name(tidings):
    for change, words in [
        ({"timezone": "Europe/Pariss"}, "Did you mean `Europe/Paris`?"),
        ({"timezone": "localtime"}, "not a time zone"),
        ({"locale": "english please"}, "`locale`"),
        ({"email": "ada at example.com"}, "`email`"),
        ({"phone": "1.20256E+10"}, "`phone`"),
        ({"quiet_hours": {"start": "25:00", "end": "07:00"}}, "`quiet_hours`"),
        ({"addresses": {"email": "a@example.com"}}, "set `email`"),
        ({"addresses": {"chat": "http://127.0.0.1/hook"}}, "allow_private"),
        ({"attributes": {"a": "x" * 70_000}}, "64 KB"),
    ]:
        assert words in problem(await tidings.api.put("/v1/users/ada", json=change), 422)


async def test_email_addresses_are_found_in_any_case(tidings):
    await tidings.add_user("zoe", email="Zoë@Example.com")

    assert [user["id"] for user in (await tidings.get("/v1/users", email="ZOË@EXAMPLE.COM"))["items"]] == ["zoe"]


async def test_a_token_belongs_to_whoever_registered_it_last(tidings):
    await tidings.add_user("bo")
    first = await tidings.post("/v1/users/ada/devices", token="t", platform="fcm")
    assert (await tidings.post("/v1/users/ada/devices", token="t", platform="fcm"))["id"] == first["id"]

    moved = await tidings.post("/v1/users/bo/devices", token="t", platform="fcm")

    assert (await tidings.get("/v1/users/ada/devices"))["items"] == []
    problem(await tidings.api.delete(f"/v1/users/ada/devices/{moved['id']}"), 404)
    assert (await tidings.api.delete(f"/v1/users/bo/devices/{moved['id']}")).status_code == 204
    assert (await tidings.get("/v1/users/bo/devices"))["items"] == []


async def test_past_a_hundred_devices_the_least_recent_goes(tidings, gateway):
    devices = [{"token": f"t{n}", "platform": "fcm"} for n in range(101)]
    await tidings.post("/v1/users/batch", users=[{"id": "ada", "devices": devices[:100]}])
    await tidings.post("/v1/users/ada/devices", **devices[100])

    await tidings.read(await tidings.send(user="ada", content=PUSH))

    assert {data["to"] for data in gateway.taken} == {device["token"] for device in devices[1:]}


async def test_a_batch_of_users_reports_each_in_order(tidings):
    users = [
        {"id": 1, "name": "One"},
        {"id": "2", "email": "no"},
        {"id": "3", "devices": [{"token": "t", "platform": "web"}]},
    ]

    results = (await tidings.post("/v1/users/batch", users=users))["results"]

    assert results[0] == {"id": "1"}
    assert "`email`" in results[1]["error"]["detail"]
    assert "`devices[0].keys`" in results[2]["error"]["detail"]
    assert [user["id"] for user in (await tidings.get("/v1/users"))["items"]] == ["1", "ada"]
