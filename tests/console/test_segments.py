import pytest
from playwright.async_api import expect

from tests.campaigns.support import OFFER, draft, people
from tests.console.support import button, link, news, open_console, questions_of, words_of
from tests.support.clock import instant


@pytest.fixture
async def customers(tidings):
    for id, locale, zone, attributes in [
        ("anna", "de", "Europe/Berlin", {"plan": "pro", "seats": 5, "zip": "01234"}),
        ("bernd", "de-AT", "Europe/Vienna", {"plan": "pro", "seats": 9, "zip": "5"}),
        ("clara", "de", "America/New_York", {"plan": "pro", "seats": 20, "firm": "<b>Smith, Sons</b>"}),
        ("dora", "de", "Europe/Berlin", {"plan": "free"}),
    ]:
        await tidings.add_user(id, email=f"{id}@example.com", locale=locale, timezone=zone, attributes=attributes)


def form(*rows):
    fields = ("key", "test", "value")
    return {f"{name}{n}": typed for n, row in enumerate(rows) for name, typed in zip(fields, row, strict=True)}


async def test_german_users_on_the_pro_plan_get_it_at_ten_their_time(tidings, customers, world, gateway, browser):
    await tidings.add_template("news", "marketing", email={"subject": "News", "text": "Hello"})
    page = await open_console(browser, tidings)
    asked = questions_of(page)
    await link(page, "Campaigns").click()
    await button(page, "Choose among them").click()
    for number, (key, value) in enumerate([("locale", "de"), ("plan", "pro")], 1):
        row = page.get_by_role("group", name=f"Condition {number}")
        await row.get_by_label("Field or attribute").fill(key)
        await row.get_by_label("Value").fill(value)
    await button(page, "Count them").click()
    for words in ("2 of 5 users match", "clara@example.com", "de is not de-AT"):
        await expect(page.get_by_text(words)).to_be_visible()
    assert (await tidings.get("/v1/audiences"))["items"] == []

    await page.get_by_label("Audience name").fill("German pros")
    await button(page, "Make this audience").click()
    await page.get_by_label("Template Choose").select_option("news")
    await page.get_by_label("Start at").fill("2027-01-13T10:00")
    await page.get_by_label("In the time zone").select_option("own")
    await button(page, "Make a draft").click()
    await expect(page.get_by_role("row", name="Europe/Berlin")).to_contain_text("14 Jan 2027, 10:00 Europe/Berlin next")
    await button(page, "Start").click()
    await expect(news(page)).to_have_text("Each recipient will get it at 13 Jan 2027, 10:00 in their own time zone.")
    assert asked[0].endswith("starting at 13 Jan 2027, 10:00 in their own time zone?")

    await world.advance("1d", step="1h")
    assert [(call.data["to"], call.at) for call in gateway.calls] == [
        ("clara@example.com", instant("2027-01-13T15:00:00Z")),
        ("anna@example.com", instant("2027-01-14T09:00:00Z")),
    ]


async def test_values_are_read_as_people_type_them(customers, operator):
    for rows, size in [
        ([("Locale", "is", "de, de_AT")], 4),
        ([("seats", "gt", "5"), ("seats", "lte", "20")], 2),
        ([("attributes.seats", "is", "5, 9")], 2),
        ([("zip", "is", "01234")], 1),
        ([("zip", "is", '"5"')], 1),
        ([("plan", "not", "pro"), ("plan", "exists", "")], 1),
        ([("plan", "lacks", "")], 1),
    ]:
        assert f"{size} of 5 users" in await operator.read("/console/segment", count="yes", **form(*rows)), rows
    quoted = form(("firm", "is", '"<b>Smith, Sons</b>"'))
    assert "clara@example.com <b>Smith, Sons</b>" in await operator.read("/console/segment", count="yes", **quoted)


async def test_a_mistake_is_named_and_what_was_typed_stays(customers, operator):
    for rows, words in [
        ([("paln", "is", "pro")], "Did you mean attributes.plan"),
        ([("plan", "is", "pro"), ("plan", "is", "free")], "list them in one row"),
        ([("plan", "is", "")], "a value, or empty its row"),
    ]:
        reply = await operator.client.get("/console/segment", params={"count": "yes", **form(*rows)})
        assert (reply.status_code, words in words_of(reply)) == (422, True)
        assert f'value="{rows[0][0]}"' in reply.text


async def test_a_renewed_draft_keeps_its_local_time(tidings, operator):
    old = await draft(tidings, people(1), send_at_local="2027-01-14T10:00")
    await tidings.add_template("offer", "marketing", email=OFFER["email"] | {"subject": "New"})
    await operator.post(f"/console/campaigns/{old.id}/renew")
    [new] = (await tidings.get("/v1/campaigns", status="draft"))["items"]
    assert (new["template_version"], new["send_at_local"]) == (2, "2027-01-14T10:00")
