import re

import pytest

from tests.console.support import Operator, words_of
from tests.support.harness import ok
from tidings import console
from tidings.service import Duties
from tidings.store.queries import keys

SIGN_IN = ("/console/sign-in", "/console/sign-in/oidc", "/console/sign-in/oidc/callback")
OPEN = (*SIGN_IN, "/console/static/{name}", "/{rest:path}")


def addresses(tidings, method):
    routes = [each for each in console.pages(tidings.service) if method in each.methods and each.path not in OPEN]
    return [re.sub(r"{[\w:]+}", "x", each.path) for each in routes]


def asks_to_sign_in(response):
    return response.status_code == 303 and response.headers["location"].startswith("/console/sign-in")


async def test_no_page_opens_without_a_session(tidings):
    stranger = await tidings.client(tidings.key)
    for method in ("GET", "POST"):
        for path in addresses(tidings, method):
            assert asks_to_sign_in(await stranger.request(method, path)), path


async def test_no_post_is_taken_without_this_sessions_token_or_from_another_site(tidings):
    operator, other = await Operator.sign_in(tidings), await Operator.sign_in(tidings)
    for path in addresses(tidings, "POST"):
        assert (await operator.client.post(path)).status_code == 403, path
        assert (await operator.post(path, csrf=other.csrf)).status_code == 403, path
        assert (await operator.client.post(path, headers={"X-CSRF-Token": ""})).status_code == 403, path
    elsewhere = {"Sec-Fetch-Site": "cross-site"}
    assert (
        await other.client.post("/console/sign-in", data={"key": tidings.key}, headers=elsewhere)
    ).status_code == 403


async def test_signing_in_sets_a_guarded_cookie_and_leads_only_into_the_console(tidings):
    client = await tidings.client()

    async def sign_in(**form):
        return await client.post("/console/sign-in", data=form, headers={"Origin": "https://notify.example.com"})

    assert "unknown or revoked" in words_of(await sign_in(key="tid_wrong"))
    assert (await sign_in(key=tidings.key, next="//elsewhere.example")).headers["location"] == "/"
    response = await sign_in(key=f" {tidings.key}\n", next="/console/users")

    assert response.headers["location"] == "/console/users"
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(response.headers["set-cookie"].split("; "))
    assert tidings.key not in response.headers["set-cookie"]


async def test_a_session_works_on_another_node(tidings, world):
    operator = await Operator.sign_in(tidings)
    other = await world.start(Duties(roles=["api"]))

    assert "is paused" in words_of(await operator.post(f"{other.url}/console/providers/main", action="pause"))


@pytest.mark.parametrize("ending", ["revocation", "sign-out", "time"])
async def test_a_session_ends(tidings, world, ending):
    made = await tidings.post("/v1/keys", name="pat", scope="admin")
    operator = await Operator.sign_in(tidings, made["key"])
    cookie = {"Cookie": f"tidings_session={operator.client.cookies['tidings_session']}"}
    assert (await tidings.api.get("/", headers=cookie)).status_code == 200

    if ending == "revocation":
        ok(await tidings.api.delete(f"/v1/keys/{made['id']}"))
    elif ending == "sign-out":
        await operator.post("/console/sign-out")
    else:
        await world.advance("12h")

    assert asks_to_sign_in(await tidings.api.get("/", headers=cookie))


async def test_a_sign_in_link_works_until_it_expires(tidings, world):
    [key] = await tidings.service.runtime.db.read(keys.every)
    link = console.sign_in_url(tidings.service.runtime, key)

    assert "Overview" in await Operator(await tidings.client()).read(link)
    await world.advance("12h")
    assert "has expired" in await Operator(await tidings.client()).read(link)


async def test_a_read_key_sees_but_cannot_act(tidings):
    reader = await Operator.sign_in(tidings, await tidings.create_key("read"))

    assert "Pause" not in await reader.read("/")
    assert (await reader.post("/console/providers/main", action="pause")).status_code == 403
    assert (await reader.post("/console/dead-letters", channel="sms", provider="main", cause="")).status_code == 403
    for path in ("/console/activity", "/console/outbox"):
        assert (await reader.client.get(path)).status_code == 403
    assert not (await tidings.get("/v1/providers"))["items"][0]["paused"]


async def test_a_send_key_sees_only_what_became_of_a_notification_whose_id_it_knows(tidings):
    id = await tidings.text("Private words")
    await tidings.add_template("secret", sms={"text": "Private words"})
    await tidings.read(id)
    sender = await Operator.sign_in(tidings, await tidings.create_key("send"))

    story = await sender.read("/console/notifications", q=id)

    assert "main took it" in story
    assert "Private words" not in story
    assert "only look up" in await sender.read("/console/notifications", q="ada")
    for path in ("users", "users/ada", "templates", "templates/secret", "editor", "campaigns", "dead-letters"):
        assert (await sender.client.get(f"/console/{path}")).status_code == 403, path


async def test_actions_are_recorded_from_the_console_and_the_api_alike(tidings):
    made = await tidings.post("/v1/keys", name="pat", scope="admin")
    pat = await Operator.sign_in(tidings, made["key"])
    await pat.post("/console/lanes/sms/bulk", action="pause")
    await tidings.post("/v1/lanes/sms/bulk/resume")
    await tidings.post("/v1/dead-letters/replay", all=True, dry_run=True)
    await tidings.text("Not an operator's action")
    ok(await tidings.api.delete("/v1/users/ada"))

    record = await pat.read("/console/activity")

    assert re.search(
        r"Resume lane sms/bulk admin \S+ API .* Pause lane sms/bulk pat \S+ Console .* Sign in pat", record
    )
    assert f"Create key {made['id']}" in record
    assert not re.search(r"\bada\b|Replay|Send", record)
    assert made["key"] not in record
