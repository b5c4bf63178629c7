"""Finding what happened to someone's message, and who did what."""

import re

import pytest
from playwright.async_api import expect

from tests.campaigns.support import people, started
from tests.console.support import Operator, button, link, news, open_console, recorded
from tidings.console.causes import cause_of

MAIL = {"email": {"subject": "Hi", "text": "Hi"}}


async def found(operator, **params):
    return re.findall(r"ntf_\w+", (await operator.client.get("/console/notifications", params=params)).text)


async def listed(node, **params):
    return [each["id"] for each in (await node.get("/v1/notifications", **params))["items"]]


async def test_an_address_finds_its_users_messages_from_before_it_was_set_or_corrected(tidings, operator, browser):
    ids = []
    for email in (None, "bob@exmaple.com", "bob@example.com"):
        await tidings.add_user("bob", email=email)
        ids.insert(0, (await tidings.read(await tidings.send(user="bob", content=MAIL)))["id"])
    await tidings.read(await tidings.send(user="ada", content=MAIL))
    page = await open_console(browser, tidings)

    await page.get_by_label("Search").fill("Bob <BOB@example.com>")
    await page.keyboard.press("Enter")

    await expect(link(page, "Literal message")).to_have_count(3)
    assert await listed(tidings, address="bob@example.com") == ids
    assert await listed(tidings, address="bob@example.com", user="ada") == []
    assert await listed(tidings, to="bob@example.com") == ids[:1]
    assert await found(operator, q="bob@exmaple.com") == ids[1:2]


@pytest.mark.parametrize(
    ("channel", "stored", "typings"),
    [
        ("email", "Émile@example.com", ["Émile@example.com", "émile@example.com", "ÉMILE@EXAMPLE.COM"]),
        ("email", "émile@example.com", ["Émile@example.com", '"Zola, Émile" <Émile@example.com>,']),
        ("email", "zola@example.com", ["mailto:zola@example.com", "<zola@example.com>"]),
        ("sms", "+447911123456", ["447911123456", "44 7911 123456", "0044 7911 123456", "tel:+447911123456"]),
        ("sms", "+12025550199", ["(202) 555-0199", "12025550199"]),
        ("chat", "447911123456", ["447911123456"]),
    ],
)
async def test_an_address_is_found_however_it_is_typed(world, channel, stored, typings):
    tidings = await world.start(defaults={"phone_region": "US"}, channels={"chat": {"providers": ["main"]}})
    content = MAIL if channel == "email" else {channel: {"text": "Hi"}}
    await tidings.read(id := await tidings.send(to={channel: stored}, content=content))
    await tidings.post("/v1/suppressions", channel=channel, address=stored, reason="bounced")
    operator = await Operator.sign_in(tidings)

    for typed in typings:
        assert await found(operator, q=typed) == await listed(tidings, to=typed) == [id], typed
        assert len((await tidings.get("/v1/suppressions", address=typed))["items"]) == 1, typed


async def test_the_case_of_a_users_id_matters(world):
    tidings = await world.start(channels={"inbox": {}})
    ids = {}
    for user in ("ada", "ADA"):
        await tidings.add_user(user, name=user)
        await tidings.read(ids.setdefault(user, await tidings.send(user=user, content={"inbox": {"title": "Hi"}})))
    operator = await Operator.sign_in(tidings)

    assert [await found(operator, q=typed) for typed in ("ada", "ADA", "Ada")] == [[ids["ada"]], [ids["ADA"]], []]


async def test_the_queued_and_the_cancelled_can_be_listed(tidings, operator):
    await tidings.read(await tidings.text("Sent"))
    await tidings.post("/v1/providers/main/pause")
    queued, cancelled = await tidings.text("Queued"), await tidings.text("Cancelled")
    await tidings.post(f"/v1/notifications/{cancelled}/cancel")

    assert re.search("All Queued .* Cancelled", await operator.read("/console/notifications"))
    assert await found(operator, delivery_status="queued") == [queued]
    assert await found(operator, delivery_status="cancelled") == [cancelled]


@pytest.mark.parametrize(
    ("error", "one", "other"),
    [
        ("Down since {}", "2027-01-13T12:00:01.123Z", "2027-01-14T09:15:22.004+01:00"),
        ("Down since {}", "2027-01-13 12:00:01", "2027-01-14 09:15:22"),
        ("Retry after {}", "Wed, 13 Jan 2027 12:00:01 GMT", "Thu, 4 Feb 2027 09:15:22 GMT"),
        ("Down at {}", "1799841601", "1799841777"),
        ("Timed out after {}", "5003 ms", "5011 ms"),
        ("Refused by {}", "192.0.2.7:25", "192.0.2.130:25"),
        ("Failed ({})", "0f8fad5b-d9cb-469f-a165-70867728950e", "7c9e6679-7425-40de-944b-e07fc1f90ae7"),
        ('{{"request_id": "{}"}}', "r81", "r82"),
        ("421 4.7.0 Try again later. {} - gsmtp", "d2e1a72fcca58-7e4si91.22", "a640c23a62f3a-a9asi12.7"),
        ("452 <{}> is full", "Ada@example.com", "bob@example.org"),
    ],
)
def test_what_differs_from_message_to_message_makes_no_new_cause(error, one, other):
    assert cause_of("sms", "main", None, error.format(one)) == cause_of("sms", "main", None, error.format(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ERR_50301", "ERR_50302"),
        ("E40012345", "E40012346"),
        ("error-5001", "error-5002"),
        ("code 1000000001", "code 1000000002"),
        ("10000001", "10000002"),
        ("0x80040154", "0x80040155"),
        ("451 4.7.1", "451 4.7.26"),
        ("invalid 21211", "invalid 21614"),
        ("x" * 600 + " 30001", "x" * 600 + " 30002"),
    ],
)
def test_different_error_codes_are_different_causes(one, other):
    assert cause_of("sms", "main", None, f"Failed: {one}") != cause_of("sms", "main", None, f"Failed: {other}")


async def test_one_outage_is_one_cause_and_its_link_opens_only_that(world, gateway, browser):
    tidings = await world.start(channels={"sms": {"retry": []}}, providers={"main": {"breaker": {"failures": 99}}})
    gateway.answer = lambda data: (503, {}, data["content"]["text"])
    errors = [f"ERR_50301 at 2027-01-13T12:00:{second:02}Z" for second in range(55)] + ["ERR_50302 at noon"]
    await tidings.send_batch(
        {"to": {"sms": f"+120255501{n:02}"}, "content": {"sms": {"text": error}}} for n, error in enumerate(errors)
    )
    await world.settle()
    page = await open_console(browser, tidings)

    await link(page, "Dead letters").click()
    await expect(page.get_by_role("heading", level=2)).to_have_text(["55 by sms through main", "1 by sms through main"])
    await link(page, "And 50 more").click()
    await expect(page.locator("tbody tr")).to_have_count(50)
    await expect(link(page, "+12025550155")).to_have_count(0)
    await link(page, "Next page").click()
    await expect(page.locator("tbody tr")).to_have_count(5)


async def test_an_item_of_a_digest_waits_with_it_and_can_be_cancelled(world, gateway, browser):
    tidings = await world.start(kinds={"news": {"digest": {"window": "1h", "template": "summary"}}})
    await tidings.add_user()
    await tidings.add_template("summary", sms={"text": "{{ count }} new"})
    kept, dropped = [await tidings.text(text, kind="news") for text in "ab"]
    await world.settle()
    page = await open_console(browser, tidings, timezone_id="Asia/Tokyo")

    await link(page, "Notifications").click()
    await expect(page.get_by_text("sms scheduled: in a digest")).to_have_count(2)
    await page.goto(f"{tidings.url}/console/notifications/{dropped}")
    await expect(page.get_by_text("Gathered into a digest due at")).to_contain_text("22:00:00")
    assert not re.search(r"(?i)skipped|UTC|\dZ", await page.locator("main").inner_text())
    await button(page, "Cancel what has not left").click()
    await expect(news(page)).to_have_text("Cancelled: sms.")
    await world.advance("1h")

    await page.goto(f"{tidings.url}/console/notifications/{kept}")
    await expect(page.get_by_role("heading", name="Literal message sent")).to_be_visible()
    assert gateway.texts == ["1 new"]


async def test_activity_leads_to_what_was_acted_on_and_back(tidings, browser):
    campaign = await started(tidings, people(1), name="Spring")
    await tidings.add_template("offer", sms={"text": "Second"})
    await tidings.add_template("offer", sms={"text": "Second"})
    await tidings.post("/v1/suppressions", channel="email", address="gone@example.com", reason="bounced")
    assert [each for each in await recorded(tidings) if "offer" in each] == [
        f"Save template offer Version {number}." for number in (1, 2)
    ]
    page = await open_console(browser, tidings)

    await link(page, "Activity").click()
    await link(page, "offer").last.click()
    await expect(page.get_by_text("This is from version 1.")).to_be_visible()
    await page.go_back()
    await link(page, campaign.id).first.click()
    await expect(page.get_by_role("heading", name="Spring")).to_be_visible()
    await link(page, "Its activity").click()
    await expect(page.locator("tbody tr")).to_contain_text(["Start campaign", "Make draft"])
    await expect(page.locator("tbody tr")).to_have_count(2)
    await page.get_by_label("About an id").fill("Gone@example.com")
    await button(page, "Filter").click()
    await expect(page.locator("tbody tr")).to_have_text([re.compile("Suppress address")])


async def test_a_mistyped_address_gives_a_browser_a_page_and_a_program_json(tidings, browser):
    page = await open_console(browser, tidings)

    for path, heading in [
        ("/console/campains", "Not found"),
        ("/campaigns", "Not found"),
        ("/console/campaigns/", "Campaigns"),
        ("/console/", "Overview"),
        ("/console", "Overview"),
    ]:
        await page.goto(tidings.url + path)
        await expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    for path, accept in (("/campaigns", "*/*"), ("/v1/campains", "text/html")):
        assert (await tidings.api.get(path, headers={"Accept": accept})).json()["code"] == "not_found"


async def test_the_outbox_pages_through_all_that_it_keeps(world, browser):
    tidings = await world.start(
        providers={"capture": {"type": "capture"}}, channels={"sms": {"providers": ["capture"]}}
    )
    await tidings.add_user()
    await tidings.send_batch({"user": "ada", "content": {"sms": {"text": f"Number {n}."}}} for n in range(105))
    await world.settle()
    page = await open_console(browser, tidings)

    await link(page, "Outbox").click()
    await link(page, "Next page").click()
    await page.get_by_role("link", name="Number 0.").click()

    await expect(page.locator(".bubble")).to_have_text("Number 0.")
    await expect(page.locator("#captured li")).to_have_count(5)
