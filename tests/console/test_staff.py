"""The scope `support`, and signing in through an OpenID provider that we did not write."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.async_api import expect

from tests.console.support import Operator, button, field_of, link, recorded, words_of
from tests.support.browser import serious_violations
from tests.support.harness import ok
from tests.support.npm import install

pytestmark = pytest.mark.timeout(300)
on_sqlite = pytest.mark.store("sqlite")

GROUPS = {"helpdesk": "support", "platform": "admin"}
LATER = "2030-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    project = tmp_path_factory.mktemp("openid")
    install(project, "oidc-provider@8.8.1")
    script = shutil.copy(Path(__file__).with_name("openid_provider.js"), project)
    with subprocess.Popen(["node", script], cwd=project, stdout=subprocess.PIPE, text=True) as provider:
        try:
            yield next(line.split()[1] for line in provider.stdout if line.startswith("issuer "))
        finally:
            provider.kill()


@pytest.fixture
def settings(issuer):
    return {"issuer": issuer, "client_id": "tidings", "client_secret": "the secret", "groups": GROUPS}


@pytest.fixture
async def node(world, settings):
    node = await world.start(sign_in=settings)
    await node.add_user()
    return node


async def way_back(client, who):
    """Sign in at the provider, and stop before the browser returns to the console."""
    form = await client.get("/console/sign-in/oidc", follow_redirects=True)
    resumed = await client.get(form.url, params={"who": who})
    return httpx.URL((await client.get(resumed.headers["location"])).headers["location"])


async def sign_in(node, who):
    client = await node.client()
    return client, await client.get(await way_back(client, who), follow_redirects=True)


async def is_signed_in(client):
    return (await client.get("/")).status_code == 200


@on_sqlite
async def test_support_signs_in_from_a_browser_and_is_named_in_activity(node, browser):
    id = await node.text("Hello", send_at=LATER)
    page = await browser.open(f"{node.url}/console/notifications/{id}")
    assert await serious_violations(page) == []

    await link(page, "Use single sign-on").click()
    await page.get_by_label("Who").fill("grace")
    await page.keyboard.press("Enter")

    await expect(page.locator(".account")).to_contain_text("Grace Hopper (grace@example.com) support")
    await expect(link(page, "Activity")).to_have_count(0)
    await page.get_by_role("button", name=re.compile("^Cancel")).click()
    await expect(page.locator("#news")).to_be_visible()
    activity = await (await Operator.sign_in(node)).read("/console/activity")
    assert f"Cancel notification {id} Grace Hopper (grace@example.com) single sign-on" in activity
    await button(page, "Sign out").click()
    await expect(link(page, "Use single sign-on")).to_be_visible()
    assert browser.mishaps == []


@on_sqlite
async def test_only_a_sound_token_of_someone_who_is_mapped_gets_in(node):
    refusals = {
        "audience": (401, "aud"),
        "nonce": (401, "nonce"),
        "issuer": (401, "iss"),
        "expired": (401, "expired"),
        "signature": (401, "signature"),
        "unsigned": (401, "none"),
        "declines": (401, "They declined."),
        "sam": (403, "Sam Sales (sam@example.com) may not use this console. The provider has sales in groups"),
        "nogroups": (403, "has nothing in groups"),
    }
    for who, (status, words) in refusals.items():
        client, page = await sign_in(node, who)
        alert = words_of(page)

        assert (who, page.status_code, await is_signed_in(client)) == (who, status, False)
        assert words in alert
    assert await is_signed_in((await sign_in(node, "resigned"))[0])


@on_sqlite
async def test_the_way_back_works_once_in_time_and_only_with_its_own_state(world, node):
    client, stranger, slow = await node.client(), await node.client(), await node.client()
    late = await way_back(slow, "grace")
    await world.advance("16m")
    back = await way_back(client, "grace")
    await stranger.get("/console/sign-in/oidc")
    wrong = [back.copy_set_param("state", each) for each in ("", "other", back.params["state"] + "x", "é;\n")]

    for who, url in [*((client, each) for each in wrong), (stranger, back), (slow, late)]:
        assert (await who.get(url)).status_code == 401
        assert not await is_signed_in(who)
    assert (await client.get(back)).status_code == 303
    assert (await client.get(back)).status_code == 401


async def test_a_person_is_one_key_and_revoking_it_ends_their_sessions(node):
    (first, page), (second, _) = await sign_in(node, "root"), await sign_in(node, "root")
    [key] = [each for each in (await node.get("/v1/keys"))["items"] if each["hint"] == "oidc"]
    assert (key["name"], key["scope"]) == ("<b>Root</b> (root@example.com)", "admin")
    assert "<b>Root" not in page.text + (await first.get("/console/activity")).text

    ok(await node.api.delete(f"/v1/keys/{key['id']}"))
    third, _ = await sign_in(node, "root")

    assert [await is_signed_in(each) for each in (first, second, third)] == [False, False, True]


@on_sqlite
async def test_a_change_of_the_groups_ends_sessions(node, settings):
    client, _ = await sign_in(node, "grace")
    ok(await node.reload(sign_in=settings | {"groups": dict(reversed(GROUPS.items()))}))
    assert await is_signed_in(client)

    ok(await node.reload(sign_in=settings | {"groups_claim": "email", "groups": {"grace@example.com": "read"}}))

    assert not await is_signed_in(client)
    assert [(await sign_in(node, who))[1].status_code for who in ("grace", "unverified", "root")] == [200, 403, 403]


@on_sqlite
async def test_a_wrong_setting_is_named_and_a_key_still_signs_in(node, settings):
    ok(await node.reload(sign_in=settings | {"client_secret": "wrong"}))
    assert "client_secret" in words_of((await sign_in(node, "grace"))[1])

    ok(await node.reload(sign_in=settings | {"issuer": settings["issuer"] + "/elsewhere"}))
    page = await node.api.get("/console/sign-in/oidc")

    assert page.status_code == 503
    assert "sign_in.issuer" in words_of(page)
    assert await is_signed_in((await Operator.sign_in(node)).client)


@on_sqlite
async def test_what_was_typed_outlives_a_session_that_has_ended(world, node):
    client, _ = await sign_in(node, "root")
    editor = await client.get("/console/editor")
    action = re.search(r'action="(/console/editor[^"]*draft=[^"]*)"', editor.text)[1]
    await world.advance("13h")
    page = await client.post(action, data={"name": "my-long-work"})
    again = re.search(r'action="([^"]*)"', page.text)[1]
    carried = {name: field_of(page, name) for name in ("next", "typed")}
    assert (await client.post(again, data=carried)).status_code == 401

    await client.get("/console/sign-in/oidc", follow_redirects=True)  # The provider still knows them.

    assert "my-long-work" in (await client.post(again, data=carried, follow_redirects=True)).text


@on_sqlite
async def test_support_puts_things_right_on_record_and_is_offered_nothing_else(tidings):
    key = await tidings.create_key("support")
    api, operator = await tidings.client(key), await Operator.sign_in(tidings, key)
    id = await tidings.text("Hello", send_at=LATER)
    suppression = (await tidings.post("/v1/suppressions", channel="sms", address="+12025550142"))["id"]
    assert "Lift" in await operator.read("/console/users/ada")
    assert "New template" not in await operator.read("/console/templates")

    ok(await api.post("/v1/notifications/explain", json={"user": "ada", "content": {"sms": {"text": "Hi"}}}))
    ok(await api.post(f"/v1/notifications/{id}/cancel"))
    ok(await api.delete(f"/v1/suppressions/{suppression}"))

    assert (await recorded(tidings))[1:] == [f"Cancel notification {id}", f"Lift suppression {suppression}"]
    for path in ("/console/activity", "/console/campaigns/cmp_0/results"):
        assert (await operator.client.get(path)).status_code == 403
