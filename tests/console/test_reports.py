import csv
import re
from pathlib import Path

from playwright.async_api import expect

from tests.console.support import Operator, button, link, open_console
from tests.receipts.support import report
from tests.reports.support import TRACKED, links_in
from tests.support.browser import serious_violations


async def announce(page):
    await link(page, "Campaigns").click()
    await button(page, "Choose among them").click()
    for number, (key, value) in enumerate([("locale", "de"), ("plan", "pro")], 1):
        row = page.get_by_role("group", name=f"Condition {number}")
        await row.get_by_label("Field or attribute").fill(key)
        await row.get_by_label("Value").fill(value)
    await button(page, "Count them").click()
    await button(page, "Make this audience").click()
    await page.get_by_label("Template Choose").select_option("news")
    await page.get_by_label("Start at").fill("2027-01-13T10:00")
    await page.get_by_label("In the time zone").select_option("own")
    await button(page, "Make a draft").click()
    await button(page, "Start").click()
    await expect(page.get_by_role("heading", name="Progress")).to_be_visible()


async def cells_of(page, name):
    return await page.get_by_role("row", name=name).get_by_role("cell").all_inner_texts()


async def test_an_announcement_has_a_report_that_agrees_with_what_happened(world, gateway, browser):
    shop = await world.gateway()
    tidings = await world.start(kinds=TRACKED)
    text = f"Mehr unter {shop.url}sale und abmelden unter {{{{ unsubscribe_url }}}}"
    await tidings.add_template("news", "marketing", email={"subject": "Neu", "text": text})
    zones = ["America/New_York", "America/New_York", "Europe/Berlin", "Europe/Berlin", "Europe/Berlin"]
    for number, (zone, plan) in enumerate([*((zone, "pro") for zone in zones), ("Europe/Berlin", "free")]):
        fields = {"locale": "de", "timezone": zone, "attributes": {"plan": plan}}
        await tidings.add_user(f"u{number}", email=f"u{number}@example.com", **fields)
    gateway.answer = lambda data: 422 if data["to"] == "u4@example.com" else 200
    shop.answer = (200, {"Content-Type": "text/html"}, "<h1>Shop</h1>")
    await announce(await open_console(browser, tidings))
    await world.advance("1d", step="1h")

    mails = sorted(gateway.taken, key=lambda data: data["to"])
    assert ([data["to"][:2] for data in mails], len(gateway.calls)) == (["u0", "u1", "u2", "u3"], 5)
    for event, data in zip(("delivered", "delivered", "complained"), mails, strict=False):
        await report(tidings, event, id=data["id"])
    reader = await browser.open("about:blank")
    for data in (mails[0], mails[0], mails[3]):
        await reader.goto(tidings.url + links_in(data)[0])
        await expect(reader.get_by_role("heading")).to_have_text("Shop")
    await reader.goto(tidings.url + links_in(mails[1])[1])
    async with reader.expect_event("load"):
        await reader.locator("button[value=unsubscribe]").click()

    page = await open_console(browser, tidings)
    [campaign] = (await tidings.get("/v1/campaigns"))["items"]
    await page.goto(f"{tidings.url}/console/campaigns/{campaign['id']}")
    did = page.locator("section", has_text="What recipients did")
    await expect(did).to_contain_text(re.compile(r"Read\s*2\s*Clicked\s*2\s*Unsubscribed\s*1\s*Complained\s*1"))
    assert await cells_of(page, "sale") == [f"{shop.url}sale", "2"]
    assert await serious_violations(page) == []

    figures = ["4", "3", "1", "0", "2", "2", "1", "1"]
    await link(page, "See its report").click()
    for period in ("Month", "Week", "Day"):
        await link(page, period).click()
        await expect(link(page, period)).to_have_attribute("aria-current", "true")
        assert await cells_of(page, "email") == ["email", *figures]
        assert await page.locator(".chart .figure").all_inner_texts() == ["4", "1", "0", "2", "2", "1"]
    assert await page.locator(".chart").first.locator("rect title").all_text_contents() == [
        "delivered: 2, 13 Jan, 15:00 UTC",
        "delivered: 1, 14 Jan, 09:00 UTC",
        "unconfirmed: 1, 14 Jan, 09:00 UTC",
    ]
    await link(page, "By template").click()
    async with page.expect_download() as download:
        await link(page, "Download as CSV").click()
    text = Path(await (await download.value).path()).read_text("utf-8-sig")
    assert list(csv.reader(text.splitlines()))[1:] == [["news", *figures]]
    assert browser.mishaps == []


async def test_each_period_leaves_out_what_is_older(tidings, world):
    await tidings.put("/v1/tenants/acme")
    for gap in ("20d", "10d", "5d", "20h", "0s"):
        await tidings.read(await tidings.text("Hello", tenant="acme"))
        await world.advance(gap)
    operator = await Operator.sign_in(tidings, await tidings.create_key("read"))

    for query, sent in [
        ({"period": "month"}, 4),
        ({}, 3),
        ({"period": "day", "by": "day"}, 2),
        ({"period": "day", "by": "tenant"}, 1),
        ({"period": "day", "by": "hour", "tenant": "acme"}, 1),
    ]:
        words = await operator.read("/console/reports", **query)
        assert (f"Sent {sent} " in words, f"Total {sent} " in words) == (True, True), query
    assert "Nothing in this time" in await operator.read("/console/reports", template="other")
    assert (await operator.client.get("/console/reports?period=year")).status_code == 422
    sender = await Operator.sign_in(tidings, await tidings.create_key("send"))
    assert (await sender.client.get("/console/reports")).status_code == 403
