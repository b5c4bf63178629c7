import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as AppServer
from playwright.async_api import expect

from tests.enduser.support import client_for, inbox_of, notify, token_for
from tests.support.browser import PHONE, fits_its_width, serious_violations

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
PAGE = """<!doctype html><html lang="en"><title>Shop</title><meta name="viewport" content="width=device-width">
<script type="module" src="{url}/tidings-inbox.js"></script>
<main><h1>Shop</h1><tidings-inbox token-url="/token"></tidings-inbox></main></html>"""


class Shop:
    """An app on an origin of its own, with the one route that the element needs from it."""

    tokens = 0

    async def page(self, request):
        return web.Response(text=PAGE.format(url=self.tidings.url), content_type="text/html")

    async def token(self, request):
        self.tokens += 1
        return web.json_response({"token": await token_for(self.tidings)})


@pytest.fixture
async def shop(world):
    shop, app = Shop(), web.Application()
    app.add_routes([web.get("/token", shop.token), web.get("/{page:.*}", shop.page)])
    async with AppServer(app) as server:
        shop.url = f"http://127.0.0.1:{server.port}"
        shop.tidings = await world.start(channels={"inbox": {}}, server={"cors_origins": [shop.url]})
        await shop.tidings.add_user()
        yield shop


def bell(page):
    return page.locator("#bell")


async def test_the_count_rises_and_falls_in_two_tabs_and_outlives_its_token(shop, world, browser):
    left, right = await browser.open(shop.url), await browser.open(shop.url)

    async def both_show(name):
        for tab in (left, right):
            await expect(bell(tab)).to_have_accessible_name(name)

    await notify(shop.tidings, "First")
    await both_show("Notifications, 1 unread")
    await world.advance("2h")
    await notify(shop.tidings, "Second", url="/orders/2")
    await both_show("Notifications, 2 unread")
    assert shop.tokens == 4

    await bell(left).focus()
    for key in ("Enter", "ArrowDown", "ArrowDown", "Enter"):
        await left.keyboard.press(key)
    await both_show("Notifications, 1 unread")
    await expect(right.locator(".unread .title")).to_have_text(["Second"])
    await left.keyboard.press("Escape")
    await expect(left.get_by_role("dialog")).to_be_hidden()
    await expect(bell(left)).to_be_focused()

    await bell(right).click()
    await right.get_by_role("link", name="Second").click()
    await expect(right).to_have_url(f"{shop.url}/orders/2")
    await both_show("Notifications")
    assert browser.mishaps == []


async def test_items_stay_text_and_older_ones_load_on_demand(shop, world, browser):
    await shop.tidings.send_batch({"user": "ada", "content": {"inbox": {"title": f"Old {n}"}}} for n in range(25))
    await notify(shop.tidings, MARKUP, text=MARKUP, url=" JavaScript:alert(3)")
    page = await browser.open(shop.url, viewport=PHONE)
    await bell(page).click()

    await expect(page.locator(".title").first).to_have_text(MARKUP)
    await expect(page.get_by_role("link")).to_have_count(0)
    await page.locator(".item").first.click()
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        assert await serious_violations(page) == []
    assert await fits_its_width(page)

    await page.get_by_role("button", name="Show older").click()
    await expect(page.get_by_role("listitem")).to_have_count(26)
    await page.get_by_role("button", name="Mark all as read").click()
    await expect(page.locator(".unread")).to_have_count(0)
    assert (await inbox_of(await client_for(shop.tidings)))["unread"] == 0
    assert browser.mishaps == []
