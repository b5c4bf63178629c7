import re

from playwright.async_api import expect

from tests.campaigns.support import OFFER, draft, people, started
from tests.console.support import button, link, news, open_console, questions_of, upload, words_of


async def test_the_start_time_is_in_one_named_zone_and_never_silently_now(world, gateway, browser):
    tidings = await world.start(defaults={"timezone": "Europe/Paris"})
    await tidings.add_template("offer", "marketing", **OFFER)
    audience = await upload(tidings, people(1))
    page = await open_console(browser, tidings, timezone_id="Asia/Tokyo")
    asked = questions_of(page)
    await page.goto(f"{tidings.url}/console/audiences/{audience['id']}")

    await page.get_by_label("Template Choose").select_option("offer")
    await page.get_by_label("Rate").fill("2")
    await expect(page.get_by_label("In the time zone").locator(":checked")).to_have_text("Europe/Paris")
    await page.get_by_label("Start at").fill("2027-01-13T12:30")
    await button(page, "Make a draft").click()
    await expect(news(page)).to_contain_text("The start time is in the past.")
    await page.reload()
    await expect(page.get_by_label("Rate")).to_have_value("2")
    await page.get_by_label("Start at").fill("2027-01-13T14:00")
    await button(page, "Make a draft").click()
    for words in (
        "13 Jan 2027, 14:00 Europe/Paris",
        "22:00:00 in this browser",
        "Times are in Asia/Tokyo",
        "2 a second",
    ):
        await expect(page.get_by_text(words)).to_be_visible()

    await world.advance("2h")
    await button(page, "Start").click()
    await expect(news(page)).to_contain_text("It was not started, since its start time has passed.")
    await world.settle()
    assert gateway.calls == []
    await button(page, "Start").click()
    await expect(news(page)).to_have_text("The campaign has started.")
    question = "Send offer, version 1, to 1 recipient as the kind marketing, starting {}?"
    assert asked == [question.format("at 13 Jan 2027, 14:00 Europe/Paris"), question.format("now")]


async def test_starting_for_later_says_when(tidings, operator):
    campaign = await draft(tidings, people(1), send_at="2027-01-14T09:00:00Z")

    said = await operator.says(f"/console/campaigns/{campaign.id}/start", for_later="yes")

    assert said == ("good", "The campaign will start at 14 Jan 2027, 09:00 UTC.")


async def test_a_draft_offers_its_templates_newer_version(tidings, gateway, browser):
    old = await draft(tidings, people(2), name="Spring", rate="5/s", data={"season": "spring"})
    await tidings.add_template("offer", "orders", email={"subject": "New", "text": "{{ coupon }} for {{ season }}"})
    page = await open_console(browser, tidings)
    stale = await page.context.new_page()
    for each in (page, stale):
        await each.goto(f"{tidings.url}/console/campaigns/{old.id}")

    await button(page, "Use version 2").click()
    await expect(page.get_by_text("for-u0001 for spring")).to_be_visible()
    await button(stale, "Start").click()
    await expect(news(stale)).to_have_text("Nothing was done, since the campaign is cancelled already.")

    new, _ = (await tidings.get("/v1/campaigns"))["items"]
    kept = {"name": "Spring", "rate": 5, "status": "draft", "template_version": 2, "kind": "orders", "size": 2}
    assert kept.items() <= new.items()
    assert gateway.calls == []


async def test_a_newer_version_does_not_widen_a_draft_that_named_its_channels(tidings, operator):
    both = OFFER | {"sms": {"text": "Hi"}}
    old = await draft(tidings, people(1), both, channels=["sms"])
    await tidings.add_template("offer", "marketing", **both | {"sms": {"text": "Hello"}})

    await operator.post(f"/console/campaigns/{old.id}/renew")

    assert "is cancelled" in (await operator.says(f"/console/campaigns/{old.id}/renew"))[1]
    assert [each["channels"] for each in (await tidings.get("/v1/campaigns"))["items"]] == [["sms"], ["sms"]]


async def test_a_campaign_says_why_recipients_were_not_reached(tidings, gateway, operator):
    await tidings.post("/v1/suppressions", channel="email", address="u0000@example.com", reason="bounced")
    gateway.answer = lambda data: (422, {}, f"The sender is not verified, so {data['to']} gets nothing")
    campaign = await started(tidings, people(4))
    await campaign.state()
    await tidings.read(await tidings.text("Not the campaign's"))

    page = await operator.read(f"/console/campaigns/{campaign.id}")

    assert re.search(r"3 failed by email through main\. .*The sender is not verified, so … gets nothing", page)
    assert "1 skipped by email. The address is suppressed: bounced." in page
    assert "by sms" not in page


async def test_an_empty_audience_offers_no_draft_and_takes_none(tidings, operator):
    await tidings.add_template("offer", **OFFER)
    path = f"/console/audiences/{(await upload(tidings, people(0)))['id']}"

    assert "Make a draft" not in await operator.read(path)
    assert "The audience is empty." in words_of(await operator.post(path, template="offer"))


async def test_every_audience_can_be_reached(tidings, browser):
    for number in range(18):
        await upload(tidings, people(1), name=f"List {number}")
    page = await open_console(browser, tidings)

    await link(page, "Campaigns").click()
    await link(page, "See all audiences").click()

    await expect(page.get_by_text("1 recipient", exact=True)).to_have_count(18)
    await link(page, "List 0").click()
    await expect(page.get_by_role("heading", name="List 0")).to_be_visible()
