import pytest
from playwright.async_api import expect

from tests.enduser.shop import bell
from tests.enduser.support import client_for, inbox_of, notify
from tests.support.browser import DESK, PHONE, fits_its_width, serious_violations
from tidings.config.wording import shipped

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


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


async def test_marking_unread_and_archiving_show_in_both_tabs(shop, browser):
    for title in ("First", "Second"):
        await notify(shop.tidings, title)
    left, right = await browser.open(shop.url), await browser.open(shop.url)
    for tab in (right, left):
        await bell(tab).click()
    await left.get_by_role("button", name="Mark all as read").click()

    await left.get_by_role("button", name="Mark as unread: First").click()
    await expect(right.locator(".unread .title")).to_have_text(["First"])
    await left.get_by_role("button", name="Archive: First").click()

    for tab in (left, right):
        await expect(tab.locator(".title")).to_have_text(["Second"])
        await expect(bell(tab)).to_have_accessible_name("Notifications")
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


PLACES = {
    "a bottom bar": '<div style="position: fixed; bottom: 0; inset-inline-end: 0">{}</div>',
    "a clipped header": '<div style="overflow: hidden; height: 44px; transform: scale(1); text-align: end">{}</div>',
    "the start of a line": "<div>{}</div>",
    "the middle of a long page": '<div style="margin: 350px 0 2000px; text-align: center">{}</div>',
}
IS_ALL_IN_SIGHT = """(panel) => {
  const { left, top, right, bottom } = panel.getBoundingClientRect();
  const corners = [left + 9, right - 9].flatMap((x) => [top + 9, bottom - 9].map((y) => [x, y]));
  const isOnTop = corners.every((point) => panel.contains(panel.getRootNode().elementFromPoint(...point)));
  return isOnTop && left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight && bottom - top > 100;
}"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize("direction", ["ltr", "rtl"])
async def test_the_panel_is_in_sight_wherever_the_bell_is(shop, browser, direction):
    await shop.tidings.send_batch({"user": "ada", "content": {"inbox": {"title": f"Item {n}"}}} for n in range(120))
    page = await browser.open("about:blank")
    shop.html = f'lang="en" dir="{direction}"'
    for place, shop.frame in PLACES.items():
        await page.set_viewport_size(PHONE)
        await page.goto(shop.url)
        await page.get_by_role("button", name="120 unread").click()
        for size in (PHONE, DESK, {"width": 740, "height": 420}):
            await page.set_viewport_size(size)
            await page.evaluate("scrollBy(0, 30), new Promise(requestAnimationFrame)")
            assert await page.get_by_role("dialog").evaluate(IS_ALL_IN_SIGHT), (place, size)
            assert await fits_its_width(page), (place, size)


async def test_a_middle_click_marks_an_item_read_and_a_right_click_does_not(shop, browser):
    await notify(shop.tidings, "First", url="/orders/1")
    await notify(shop.tidings, "Second", url="/orders/2")
    page = await browser.open(shop.url)
    await bell(page).click()

    await page.get_by_role("link", name="Second").click(button="right")
    await page.get_by_role("link", name="First").click(button="middle")

    await expect(page.locator(".unread .title")).to_have_text(["Second"])
    assert page.url == f"{shop.url}/"


async def test_its_labels_follow_the_pages_language_however_that_is_spelt(shop, browser):
    await notify(shop.tidings, "First")
    shop.html = 'lang="en_US.UTF-8"'
    page = await browser.open(shop.url, locale="fr-FR")
    await expect(bell(page)).to_have_accessible_name("Notifications, 1 unread")

    for language, name in {
        "de_DE@euro": "Benachrichtigungen, 1 ungelesen",
        "C": "Notifications, 1 à lire",  # Not a language, so the browser's is taken.
        "zh_Hans_CN": "通知, 1 未读",
        "zh-TW": "Notifications, 1 unread",
        "": "Notifications, 1 à lire",
        "tlh": "Notifications, 1 unread",
        "pt-PT": "Notificações, 1 para ler",
    }.items():
        await page.evaluate("(language) => { document.documentElement.lang = language }", language)
        await expect(bell(page)).to_have_accessible_name(name)
    await page.locator("tidings-inbox").evaluate("(element) => { element.labels = { title: 'Avisos' } }")
    await expect(bell(page)).to_have_accessible_name("Avisos, 1 para ler")

    for language in shipped().keys() - {"en"}:  # The same languages as the preference page.
        await page.evaluate("(language) => { document.documentElement.lang = language }", language)
        labels = await page.locator("tidings-inbox").evaluate("(element) => element.labels")
        assert all(labels.values())
        assert labels["more"] != "Show older", language
    assert browser.mishaps == []


async def test_it_is_accessible_in_a_right_to_left_language(shop, browser):
    await notify(shop.tidings, "تم شحن طلبك", text="Order 1042", url="/orders/1")
    shop.html = 'lang="ar" dir="rtl"'
    page = await browser.open(shop.url, viewport=PHONE)
    await page.get_by_role("button", name="الإشعارات, 1").click()

    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        assert await serious_violations(page) == []
