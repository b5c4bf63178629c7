"""An action says what really happened, and doing it twice does it once."""

import pytest
from playwright.async_api import expect

from tests.campaigns.support import draft, people
from tests.console.support import (
    Operator,
    button,
    click_again_and_again,
    link,
    middle_of,
    news,
    open_console,
    questions_of,
    recorded,
    upload,
)
from tests.support.clock import until
from tests.support.gateway import DROP, HANG

BOTH = {"email": {"subject": "Hi", "text": "Hi"}, "sms": {"text": "Hi"}}


async def test_cancelling_from_a_stale_page_says_that_the_message_had_left(tidings, slow, browser):
    await tidings.post("/v1/providers/main/pause")
    await tidings.read(id := await tidings.text("Hi"))
    page = await open_console(browser, slow)
    await page.goto(f"{slow.url}/console/notifications/{id}")
    place = await middle_of(button(page, "Cancel what has not left"))

    async with slow.holding():
        await tidings.post("/v1/providers/main/resume")
        assert await tidings.fate(id) == ("sent", None)
        await page.mouse.click(*place)
        await slow.answered(1)

    await expect(news(page)).to_have_text("Nothing was waiting, so nothing was cancelled. The sms message had left.")
    await expect(news(page)).to_have_class("notice warn")
    assert await recorded(tidings) == ["Pause provider main", "Resume provider main"]


async def test_a_cancel_names_what_it_stopped_and_what_it_was_too_late_for(tidings, operator, gateway):
    await tidings.post("/v1/lanes/sms/default/pause")
    gateway.answer = HANG
    await tidings.read(id := await tidings.send(user="ada", content=BOTH))
    path, too_late = (
        f"/console/notifications/{id}/cancel",
        "The email message is with its provider, and cannot be recalled.",
    )

    assert await operator.says(path) == ("warn", f"Cancelled: sms. {too_late}")
    assert await operator.says(path) == ("warn", f"It had been cancelled already. {too_late}")
    held = await tidings.text("Held")
    assert await operator.says(f"/console/notifications/{held}/cancel") == ("good", "Cancelled: sms.")
    assert (await recorded(tidings))[1:] == [f"Cancel notification {each}" for each in (id, held)]


async def test_an_action_that_does_not_apply_to_a_campaign_says_so_and_is_not_recorded(tidings, operator):
    finished, cancelled = await draft(tidings, people(1)), await draft(tidings, people(1))
    await finished.act("start")
    await cancelled.act("cancel")
    await finished.state()
    before = await recorded(tidings)

    for campaign, status in ((finished, "finished"), (cancelled, "cancelled")):
        for action in ("start", "pause", "resume", "cancel"):
            said = await operator.says(f"/console/campaigns/{campaign.id}/{action}")
            assert said == ("warn", f"Nothing was done, since the campaign is {status} already.")
            await campaign.act(action)
    assert await recorded(tidings) == before


async def test_repeats_of_other_actions_say_so_and_are_not_recorded(tidings, operator):
    blocked = await tidings.post("/v1/suppressions", channel="sms", address="+12025550142", reason="bounced")

    for path in ("/console/lanes/sms/bulk", "/console/providers/main", f"/console/suppressions/{blocked['id']}/lift"):
        (first, _), (second, words) = [await operator.says(path, action="pause") for _ in "ab"]
        assert (first, second, words.endswith("already.")) == ("good", "warn", True)
    assert len(await recorded(tidings)) == 4


async def test_the_second_click_of_a_double_click_on_resume_does_not_pause_again(tidings, slow, browser):
    await tidings.post("/v1/providers/main/pause")
    page = await open_console(browser, slow)

    await button(page, "Resume main").click()
    await expect(news(page)).to_have_text("The provider main is no longer paused.")
    await page.wait_for_load_state()
    await page.mouse.move(*await middle_of(button(page, "Pause main")))
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await button(page, "Pause sms bulk").click()

    await expect(news(page)).to_contain_text("The bulk lane of sms is paused.")
    assert await recorded(tidings) == ["Pause provider main", "Resume provider main", "Pause lane sms/bulk"]


async def test_a_refresh_does_not_use_up_the_banner(operator):
    await operator.client.post("/console/providers/main", data={"csrf": operator.csrf, "action": "pause"})
    await operator.client.get("/", headers={"X-Requested-With": "fetch"})

    assert "The provider main is paused." in await operator.read("/")


@pytest.mark.parametrize("scripts", [True, False])
async def test_clicking_again_while_the_reply_is_slow_saves_tests_and_drafts_once(
    tidings, slow, browser, gateway, world, scripts
):
    await tidings.add_template("offer", "marketing", email={"subject": "Old", "text": "Hi"})
    audience = await upload(tidings, people(1))
    page = await open_console(browser, slow, java_script_enabled=scripts)

    await page.goto(f"{slow.url}/console/templates/offer")
    await page.get_by_label("Subject").fill("New")
    await click_again_and_again(slow, page, button(page, "Save"))
    await expect(news(page)).to_have_text("Saved as version 2, which new notifications now use.")
    await page.get_by_label("Send this preview to").fill("editor@example.com")
    await click_again_and_again(slow, page, button(page, "Send test"))
    await page.reload()
    await page.goto(f"{slow.url}/console/audiences/{audience['id']}")
    await page.get_by_label("Template Choose").select_option("offer")
    await click_again_and_again(slow, page, button(page, "Make a draft"))
    await page.get_by_label("To your own address").fill("campaign@example.com")
    await click_again_and_again(slow, page, button(page, "Send test"))
    await page.reload()
    await world.settle()

    assert [each["to"] for each in gateway.taken] == ["editor@example.com", "campaign@example.com"]
    assert len((await tidings.get("/v1/campaigns"))["items"]) == 1
    assert [each.split()[0] for each in await recorded(tidings)] == ["Save", "Create", "Save", "Send", "Make", "Send"]
    await button(page, "Send test").click()  # From a new page, it is a new test.
    await until(lambda: len(gateway.taken) == 3)


async def test_a_test_is_followed_until_it_has_left_or_been_skipped(tidings, browser):
    campaign = await draft(tidings, people(1))
    await tidings.post("/v1/suppressions", channel="email", address="gone@example.com", reason="bounced")
    page = await open_console(browser, tidings)

    for path, label in ((f"campaigns/{campaign.id}", "To your own address"), ("templates/offer", "Send this preview")):
        await page.goto(f"{tidings.url}/console/{path}")
        await page.get_by_label(label).fill("gone@example.com")
        await button(page, "Send test").click()
        await expect(page.locator("#test")).to_contain_text("was not sent. The address is suppressed: bounced.")
        await tidings.post("/v1/providers/main/pause")
        await page.get_by_label(label).fill("me@example.com")
        await button(page, "Send test").click()
        await expect(page.locator("#test")).to_contain_text("has not left yet. Waiting for the provider main")
        await tidings.post("/v1/providers/main/resume")
        await expect(page.locator("#test")).to_contain_text("The test was sent.")


async def test_an_action_after_the_session_has_ended_says_that_it_was_not_done(tidings, world, browser):
    page = await open_console(browser, tidings)
    await world.advance("12h")
    await expect(page.get_by_text("Your session has ended")).to_be_visible()

    await button(page, "Pause main").click()

    await expect(page.get_by_role("alert")).to_contain_text("Your session had ended, so nothing was done.")
    await page.get_by_label("API key").fill(tidings.key)
    await button(page, "Sign in").click()
    await expect(button(page, "Pause main")).to_be_visible()


async def test_an_action_from_a_page_of_an_earlier_session_says_so_on_that_page(tidings, browser):
    await tidings.post("/v1/suppressions", channel="sms", address="+12025550142", reason="bounced")
    page = await open_console(browser, tidings)
    await page.goto(f"{tidings.url}/console/users/ada")
    await page.context.request.post(f"{tidings.url}/console/sign-in", form={"key": tidings.key})

    await button(page, "Lift suppression").click()
    await expect(news(page)).to_contain_text("nothing was done")
    await button(page, "Lift suppression").click()
    await expect(news(page)).to_have_text("The suppression is lifted.")


@pytest.fixture
async def impatient(world):
    node = await world.start(channels={"sms": {"retry": []}}, providers={"main": {"breaker": {"failures": 99}}})
    await node.add_user()
    return node


async def test_a_replay_says_how_many_are_on_their_way_and_why_the_rest_are_not(impatient, world, gateway, browser):
    gateway.answer = 503
    for lifetime in ("1m", "1m", "1h"):
        await impatient.read(await impatient.text("Hi", expires_in=lifetime))
    gateway.answer = 200
    await world.advance("2m")
    page = await open_console(browser, impatient)
    stale, also_stale = await page.context.new_page(), await page.context.new_page()
    for each in (page, stale, also_stale):
        await each.goto(f"{impatient.url}/console/dead-letters")

    await button(page, "Replay all").click()
    await expect(news(page)).to_have_text("Replayed 1 delivery. Not replayed: 2 expired.")
    await button(stale, "Replay the one to +12025550142").first.click()
    await expect(news(stale)).to_have_text("Replayed 0 deliveries. Not replayed: 1 replayed already.")
    await button(also_stale, "Replay these").click()
    await expect(news(also_stale)).to_contain_text("Nothing was left to replay.")

    assert len(gateway.taken) == 1
    assert await recorded(impatient) == [
        "Replay dead letters Replayed 1 delivery. Not replayed: 2 expired. Chosen by: status dead."
    ]


async def test_replaying_one_uncertain_delivery_warns_wherever_it_is_done(impatient, gateway, browser):
    gateway.answer = DROP
    for _ in "ab":
        await impatient.read(await impatient.text("Hi", kind="marketing"))
    gateway.answer = 200
    page = await open_console(browser, impatient)
    asked = questions_of(page)

    await page.goto(f"{impatient.url}/console/dead-letters?status=uncertain")
    await button(page, "Replay the one to +12025550142").first.click()
    await expect(news(page)).to_have_text("Replayed 1 delivery.")
    await link(page, "+12025550142").click()
    await button(page, "Replay").click()

    await expect(page.get_by_text("Replayed by an operator")).to_be_visible()
    assert ["arrive twice" in each for each in asked] == [True, True]


async def test_a_read_key_cannot_renew_test_or_start_a_draft(tidings):
    campaign = await draft(tidings, people(1))
    reader = await Operator.sign_in(tidings, await tidings.create_key("read"))
    await tidings.add_template("offer", sms={"text": "Newer"})

    for path in (f"campaigns/{campaign.id}/renew", f"campaigns/{campaign.id}/test", f"campaigns/{campaign.id}/start"):
        assert (await reader.post(f"/console/{path}")).status_code == 403
