import pytest
from playwright.async_api import expect

from tests.support.browser import PHONE, fits_its_width, serious_violations

ONE_CLICK = {"List-Unsubscribe": "One-Click"}
MAIL = {"email": {"subject": "Offer", "text": "Half price"}}
KINDS = {"marketing": {"title": "Offers & <news>"}, "beta": {"consent": "opt_in"}}


@pytest.fixture
async def tidings(world):
    node = await world.start(kinds=KINDS)
    await node.add_user()
    return node


@pytest.fixture
async def visitor(tidings):
    return await tidings.client()


async def link_from_mail(tidings, **recipient):
    await tidings.read(await tidings.send(content=MAIL, kind="marketing", **recipient))
    return tidings.world.gateways[0].taken[-1]["unsubscribe_url"]


@pytest.fixture
async def link(tidings):
    return await link_from_mail(tidings, user="ada")


async def history(tidings):
    entries = (await tidings.get("/v1/users/ada/preferences"))["history"]
    return {(each["kind"], each["channel"], each["enabled"], each["source"]) for each in entries}


async def test_reading_the_page_changes_nothing(tidings, visitor, link):
    for query in ("", "?List-Unsubscribe=One-Click", "?action=everything_off"):
        assert (await visitor.get(link + query)).status_code == 200
        assert (await visitor.head(link + query)).status_code == 200

    assert await history(tidings) == set()


@pytest.mark.parametrize("body", [{"data": ONE_CLICK}, {"files": {"List-Unsubscribe": (None, "One-Click")}}])
async def test_one_click_turns_that_kind_off_for_email_alone(tidings, visitor, link, body):
    assert (await visitor.post(link, **body)).status_code == 200

    assert await history(tidings) == {("marketing", "email", False, "one-click")}
    assert await tidings.fate(await tidings.send(user="ada", content=MAIL, kind="marketing")) == (
        "skipped",
        "opted_out",
    )
    assert await tidings.fate(await tidings.send(user="ada", content=MAIL, kind="orders")) == ("sent", None)
    assert await tidings.fate(await tidings.text("Offer", kind="marketing")) == ("sent", None)


@pytest.mark.parametrize("body", [{}, {"json": ONE_CLICK}, {"data": {"List-Unsubscribe": "Maybe"}}])
async def test_any_other_post_changes_nothing(tidings, visitor, link, body):
    assert (await visitor.post(link, **body)).status_code == 400
    assert await history(tidings) == set()


@pytest.mark.parametrize("hold", ["paused lane", "schedule", "retry"])
async def test_a_held_offer_is_not_sent_after_she_unsubscribes_but_her_login_code_is(
    tidings, world, gateway, visitor, link, hold
):
    if hold == "paused lane":
        await tidings.post("/v1/lanes/email/bulk/pause")
    gateway.answer = 503 if hold == "retry" else 200
    later = {"send_at": "2027-01-13T12:00:30Z"} if hold == "schedule" else {}
    offer = await tidings.send(user="ada", content=MAIL, kind="marketing", **later)
    assert (await tidings.fate(offer))[0] == {"paused lane": "queued", "schedule": "scheduled", "retry": "retrying"}[
        hold
    ]
    gateway.answer = 200

    await visitor.post(link, data=ONE_CLICK)
    code = await tidings.send(user="ada", content=MAIL, kind="login")
    await tidings.post("/v1/lanes/email/bulk/resume")
    await world.advance("1m")

    assert await tidings.fate(offer) == ("skipped", "opted_out")
    assert await tidings.fate(code) == ("sent", None)
    assert offer not in {data["notification"] for data in gateway.taken}


async def test_an_offer_waiting_in_a_digest_is_not_sent_after_she_unsubscribes(world, gateway):
    tidings = await world.start(kinds={"activity": {"digest": {"template": "digest", "window": "1h"}}})
    await tidings.add_user()
    await tidings.add_template("digest", email={"subject": "{{ count }} things", "text": "..."})
    await tidings.add_template("like", "activity", **MAIL)
    await tidings.send(user="ada", template="like")
    await world.advance("1h")
    [first] = gateway.taken
    await tidings.read(await tidings.send(user="ada", template="like"))

    await (await tidings.client()).post(first["unsubscribe_url"], data=ONE_CLICK)
    await world.advance("1h")

    assert len(gateway.taken) == 1
    skipped = (await tidings.get("/v1/notifications", status="skipped"))["items"]
    assert "opted_out" in {delivery["reason"] for each in skipped for delivery in each["deliveries"]}


async def test_a_link_works_years_later_on_another_node(tidings, world, link):
    await tidings.stop()
    world.clock.advance("1000d")
    other = await world.start()

    await (await other.client()).post(link.removeprefix(tidings.url), data=ONE_CLICK)

    assert await history(other) == {("marketing", "email", False, "one-click")}


async def test_saving_an_old_page_does_not_undo_a_choice_made_since(tidings, visitor, link):
    shown = ["orders/email", "orders/sms", "marketing/email"]
    await visitor.post(link, data=ONE_CLICK)

    await visitor.post(link, data={"action": "save", "was_on": shown, "on": ["orders/email", "marketing/email"]})

    assert await history(tidings) == {
        ("marketing", "email", False, "one-click"),
        ("orders", "sms", False, "preference page"),
    }


async def test_a_link_without_a_user_stops_optional_mail_to_its_address_until_undone(tidings, visitor):
    guest = {"to": {"email": "guest@example.com"}, "content": MAIL}
    link = await link_from_mail(tidings, to=guest["to"])

    await visitor.post(link, data=ONE_CLICK)

    assert await tidings.fate(await tidings.send(**guest, kind="orders")) == ("skipped", "suppressed")
    assert await tidings.fate(await tidings.send(**guest, kind="login")) == ("sent", None)
    assert "Subscribe again" in (await visitor.get(link)).text
    await visitor.post(link, data={"action": "resubscribe"})
    assert await tidings.fate(await tidings.send(**guest, kind="orders")) == ("sent", None)


async def test_a_link_cannot_lift_a_complaint(tidings, visitor):
    link = await link_from_mail(tidings, to={"email": "guest@example.com"})
    await tidings.post(
        "/v1/suppressions", channel="email", address="guest@example.com", reason="complained", scope="optional"
    )

    await visitor.post(link, data={"action": "resubscribe"})

    assert len((await tidings.get("/v1/suppressions"))["items"]) == 1


async def test_an_erased_users_link_says_so_and_does_not_bring_her_back(tidings, visitor, link):
    assert (await tidings.api.delete("/v1/users/ada")).is_success

    assert "has been deleted" in (await visitor.get(link)).text
    assert (await visitor.post(link, data=ONE_CLICK)).status_code == 200
    assert (await visitor.post(link, data={"action": "everything_off"})).status_code == 303
    assert (await tidings.api.get("/v1/users/ada")).status_code == 404


async def test_a_damaged_link_gets_a_page_that_says_what_to_do(tidings, visitor, link):
    for damaged in (link[:-4], link + "abcd", "/u/é", "/u/x"):
        for response in (await visitor.get(damaged), await visitor.post(damaged, data=ONE_CLICK)):
            assert response.status_code == 404
            assert "Open it again from the message" in response.text
    assert await history(tidings) == set()


async def test_the_page_works_on_a_phone_without_javascript(tidings, link, browser):
    page = await browser.open(link, viewport=PHONE, java_script_enabled=False)
    offers, beta = page.get_by_role("group", name="Offers & <news>"), page.get_by_role("group", name="Beta")
    await expect(page.get_by_role("group", name="Login")).to_have_count(0)

    await page.get_by_role("button", name="Unsubscribe").click()
    await expect(offers.get_by_label("Email")).not_to_be_checked()
    await beta.get_by_label("Push").check()
    await page.get_by_role("button", name="Save choices").click()
    await expect(page.get_by_role("status")).to_have_text("Your choices are saved.")

    assert await history(tidings) == {
        ("marketing", "email", False, "preference page"),
        ("beta", "push", True, "preference page"),
    }
    await page.get_by_role("button", name="Turn everything off").click()
    await expect(page.get_by_role("status")).to_contain_text("now off")
    await expect(page.get_by_role("checkbox", checked=True)).to_have_count(0)


async def test_the_page_is_accessible_in_light_and_dark(link, browser):
    page = await browser.open(link, viewport=PHONE)
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        assert await serious_violations(page) == []
    assert await fits_its_width(page)
    assert browser.mishaps == []
