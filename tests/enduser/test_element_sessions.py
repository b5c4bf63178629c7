"""The bell as users change, connections fail and tabs multiply."""

from urllib.parse import urlsplit

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.enduser.shop import bell
from tests.enduser.support import client_for, inbox_of, notify
from tests.support.clock import until
from tests.support.harness import merged, ok
from tests.support.slow import replies_held

CLIENT = "document.querySelector('tidings-inbox').client"
SIGNED_OUT = "Sign in to see your notifications."


def titles(page):
    return page.locator(".title")


async def connected(page):
    await page.wait_for_function(f"{CLIENT}?.connected", polling=20)
    return page


async def another_tab(page):
    tab = await page.context.new_page()
    await tab.goto(page.url)
    return await connected(tab)


@pytest.fixture
async def page(shop, browser):
    """Ada's, with one item. Bob has one too."""
    await shop.tidings.add_user("bob", name="Bob")
    await notify(shop.tidings, "His", "bob")
    page = await connected(await browser.open(shop.url))
    await notify(shop.tidings, "Hers")
    await expect(titles(page)).to_have_text(["Hers"])
    yield page
    assert browser.mishaps == []


async def test_a_renewed_token_that_is_anothers_shows_his_inbox_alone(shop, world, page):
    shop.user = "bob"
    await world.advance("2h")

    await expect(titles(page)).to_have_text(["His"])
    await notify(shop.tidings, "Hers too")
    await notify(shop.tidings, "His too", "bob")
    await expect(titles(page)).to_have_text(["His too", "His"])
    await expect(bell(page)).to_have_accessible_name("Notifications, 2 unread")


async def test_a_late_reply_for_the_user_before_is_dropped(shop, world, page):
    await shop.tidings.send_batch({"user": "ada", "content": {"inbox": {"title": f"Old {n}"}}} for n in range(25))
    await world.settle()
    await page.reload()
    await bell(page).click()
    async with replies_held(page, "**/inbox?*cursor=*", "GET") as answered:
        await page.get_by_role("button", name="Show older").click()
        await until(lambda: answered)
        shop.user = "bob"
        await world.advance("2h")
        await expect(titles(page)).to_have_text(["His"])

    await page.wait_for_function("errors.some((each) => each.includes('no longer signed in'))")
    await expect(titles(page)).to_have_text(["His"])


async def test_what_she_asked_for_is_not_done_to_the_next_user(shop, world, page):
    await page.evaluate(f"{CLIENT}.stop()")
    shop.user = "bob"
    await world.advance("2h")

    assert await page.evaluate(f"{CLIENT}.markAllRead().catch((error) => error.code)") == "user_changed"
    await page.evaluate(f"void {CLIENT}.start()")
    await connected(page)
    assert (await inbox_of(await client_for(shop.tidings, "bob")))["unread"] == 1


@pytest.mark.parametrize(
    "answer",
    [{"status": 401}, {"status": 302, "headers": {"Location": "/login"}}, {"text": '{"token": null}'}],
    ids=["refusal", "sign-in page", "null"],
)
async def test_after_she_signs_out_nothing_of_hers_is_left(shop, world, page, answer):
    async def signed_out():
        return web.Response(**answer)

    shop.instead = signed_out
    await world.advance("2h")

    await expect(page.locator("#note")).to_have_text(SIGNED_OUT)
    await expect(bell(page)).to_have_accessible_name("Notifications")
    assert "Hers" not in await page.evaluate("document.querySelector('tidings-inbox').shadowRoot.textContent")
    shop.instead, shop.user = None, "bob"
    await expect(titles(page)).to_have_text(["His"])
    assert await page.evaluate("errors") == []


async def test_it_asks_who_is_signed_in_when_it_is_opened_or_comes_back_into_sight(shop, page):
    shop.user = "bob"
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(titles(page)).to_have_text(["His"])

    await page.locator("tidings-inbox").evaluate(
        "(element, token) => { window.token = token; element.getToken = () => window.token }",
        (await shop.tidings.post("/v1/users/ada/tokens"))["token"],
    )
    await expect(titles(page)).to_have_text(["Hers"])
    await page.evaluate("token = null")
    await bell(page).click()
    await expect(page.get_by_role("dialog")).to_have_text(f"Notifications{SIGNED_OUT}")
    await until(lambda: shop.streams == 0)


async def test_an_erased_users_bell_empties_and_does_not_bring_her_back(shop, page):
    ok(await shop.tidings.api.delete("/v1/users/ada"))

    await expect(page.locator("#note")).to_have_text("Nothing here yet.")
    await connected(page)
    assert (await shop.tidings.api.get("/v1/users/ada")).status_code == 404


async def test_a_user_whom_tidings_has_not_met_has_an_empty_inbox_that_then_fills(shop, browser):
    shop.user = "new"
    page = await connected(await browser.open(shop.url))
    await expect(page.locator("#note")).to_have_text("Nothing here yet.")

    await notify(shop.tidings, "Welcome", {"id": "new"})
    await expect(titles(page)).to_have_text(["Welcome"])


async def test_a_token_request_that_hangs_is_reported_and_made_again(shop, world, page):
    await page.clock.install()
    shop.instead, asked = shop.hang, shop.tokens
    await world.advance("2h")
    await until(lambda: shop.tokens > asked)

    await page.clock.run_for(15_000)
    await expect(page.locator("#note")).to_have_text("Cannot connect. Trying again…")
    assert "token had no answer" in (await page.evaluate("errors"))[0]
    shop.instead = None
    await page.clock.run_for(30_000)
    await expect(titles(page)).to_have_text(["Hers"])
    await connected(page)


async def test_a_click_during_an_outage_counts_afterwards_although_it_left_the_page(shop, world, page):
    await notify(shop.tidings, "Linked", url="/orders/1")
    await notify(shop.tidings, "Untouched")
    await bell(page).click()
    await expect(titles(page)).to_have_count(3)
    port = urlsplit(shop.tidings.url).port
    shop.instead = shop.hang
    await shop.tidings.stop()

    await expect(page.locator("#note")).to_have_text("Cannot connect. Trying again…")
    await page.get_by_role("button", name="unread Hers").click()
    await page.get_by_role("link", name="Linked").click()
    await expect(page).to_have_url(f"{shop.url}/orders/1")
    shop.tidings, shop.instead = await world.start(**merged(shop.settings, {"server": {"port": port}})), None
    await page.reload()

    await connected(page)
    await expect(page.locator(".unread .title")).to_have_text(["Untouched"])
    assert await page.evaluate("localStorage.length") == 0


async def test_a_click_that_is_refused_while_the_stream_lives_is_sent_again_even_without_storage(shop, page):
    await page.evaluate("void Object.defineProperty(window, 'localStorage', { get() { throw new Error('No') } })")
    await bell(page).click()
    await page.route("**/inbox/read", lambda route: route.abort(), times=2)

    await page.get_by_role("button", name="unread Hers").click()

    await expect(bell(page)).to_have_accessible_name("Notifications")
    assert await page.evaluate("errors") != []


@pytest.mark.timeout(600)
async def test_eight_tabs_share_one_stream_and_outlive_the_tab_that_has_it(shop, world, page):
    tabs = [page, *[await another_tab(page) for _ in range(7)]]

    async def all_show(*shown):
        for tab in tabs:
            await expect(tab.locator(".unread .title")).to_have_text(list(shown))
            await connected(tab)
        await until(lambda: shop.streams == 1)

    await notify(shop.tidings, "Second")
    await all_show("Second", "Hers")
    await tabs[3].evaluate(f"{CLIENT}.markRead({CLIENT}.items[1].id)")
    await all_show("Second")
    await tabs.pop().close()
    await notify(shop.tidings, "Third")
    await all_show("Third", "Second")
    await world.advance("2h")
    await notify(shop.tidings, "Fourth")
    await all_show("Fourth", "Third", "Second")


async def test_tabs_of_two_users_share_nothing(shop, page):
    shop.user = "bob"
    his = await another_tab(page)

    await notify(shop.tidings, "His too", "bob")
    await notify(shop.tidings, "Hers too")

    await expect(titles(his)).to_have_text(["His too", "His"])
    await expect(titles(page)).to_have_text(["Hers too", "Hers"])


async def test_a_tab_misses_nothing_that_came_while_the_tab_with_the_stream_was_frozen(shop, page):
    frozen = await another_tab(page)
    await until(lambda: shop.streams == 1)
    await frozen.evaluate("BroadcastChannel.prototype.postMessage = () => {}; null")
    await notify(shop.tidings, "Missed")

    await another_tab(page)  # Its stream begins after that item.
    await notify(shop.tidings, "Later")

    await expect(titles(page)).to_have_text(["Later", "Missed", "Hers"])
