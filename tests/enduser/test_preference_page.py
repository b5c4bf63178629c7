"""What the page behind a link says, in which language, and that it is so."""

import re
from contextlib import closing

import apsw
import pytest
from playwright.async_api import expect

from tests.consent.support import MAIL, OPTED_OUT, SENT, choose, click, erase, link_from, mail, path_of
from tests.support.browser import PHONE, fits_its_width, serious_violations
from tests.support.harness import ADA
from tests.support.slow import double_click
from tests.support.smtp import SmtpServer
from tidings.config.wording import PLACEHOLDER, shipped
from tidings.model.problems import Invalid
from tidings.recipients.consent import Link
from tidings.store.sqlite import driver

HERS, OTHER = {"email": ADA["email"]}, {"email": "other@example.com"}
SETTINGS = {
    "preference_page": {"sender": "Tea & <Co>"},
    "kinds": {
        "marketing": {"title": {"en": "Offers", "de": "Angebote", "ar": "العروض"}, "channels": ["email", "chat"]},
        "orders": {"channels": ["sms", "push"]},
        "default": {"channels": []},
    },
}


@pytest.fixture
async def tidings(world):
    node = await world.start(**SETTINGS)
    await node.add_user()
    return node


@pytest.fixture
async def link(tidings):
    return await link_from(tidings, "marketing", user="ada")


async def text_of(node, link, languages=""):
    return (await node.api.get(link, headers={"Accept-Language": languages})).text


async def boxes(node, link):
    return re.findall(r'name="on" value="([^"]*)"', await text_of(node, link))


async def press(page, name):
    async with page.expect_navigation():
        await page.get_by_role("button", name=name).click()


async def test_it_offers_each_kind_on_its_own_channels_and_always_the_links_own(tidings, link):
    assert await boxes(tidings, link) == ["orders/sms", "orders/push", "marketing/email"]
    assert "orders/email" in await boxes(tidings, await link_from(tidings, "orders", user="ada"))

    await tidings.api.post(link, data={"action": "everything_off"})
    assert await mail(tidings, "orders") == await mail(tidings, "default") == OPTED_OUT


async def test_it_names_the_sender_and_the_address(tidings, link, browser):
    page = await browser.open(tidings.url + link)

    await expect(page.locator("header")).to_have_text("Tea & <Co> Your notifications ada@example.com")
    await expect(page).to_have_title("Your notifications · Tea & <Co>")
    assert OTHER["email"] in await text_of(tidings, await link_from(tidings, "marketing", user="ada", to=OTHER))


async def test_the_sender_is_by_default_whom_the_mail_is_from(world):
    async with SmtpServer() as smtp:
        provider = {"type": "smtp", **smtp.options, "from": "Tea, Inc. <hello@example.com>"}
        node = await world.start(providers={"mail": provider}, channels={"email": {"providers": ["mail"]}})

        assert "<bdi>Tea, Inc.</bdi>" in await text_of(node, "/u/x")


async def test_a_link_does_not_give_away_an_address_that_it_was_not_sent_to(tidings, link, gateway):
    await tidings.read(await tidings.text("Offer", kind="marketing"))
    await tidings.add_user(**OTHER)

    assert "example.com" not in await text_of(tidings, link)
    assert ">•••0142<" in await text_of(tidings, path_of(gateway.taken[-1]["unsubscribe_url"]))


@pytest.mark.parametrize(
    ("own", "browsers", "language", "title"),
    [
        ("de-AT", "fr", "de", "Angebote"),
        (None, "sv, en;q=0.5, de-CH;q=0.8", "de", "Angebote"),
        ("sv", "ja, de;q=0.1", "ja", "Angebote"),
        ("pt-PT", "", "pt", "Offers"),
        ("zh-TW", "ru;q=0", "en", "Offers"),
        ("aa-bb-cc-dd", "*, ;q=x, en_US.UTF-8, a-b-c, abcdefghijk, und, ar;q=0.2", "ar", "العروض"),
    ],
)
async def test_its_language_is_the_users_and_then_the_browsers(tidings, link, own, browsers, language, title):
    await tidings.add_user(locale=own)
    text = await text_of(tidings, link, browsers)

    assert f'<html lang="{language}"' in text
    assert shipped()[language]["save"] in text
    assert f"<bdi>{title}</bdi></legend>" in text


async def test_the_operator_changes_words_and_adds_a_language(world):
    words = {
        "en": {"save": "<b>Keep</b>"},
        "de_at": {"save": "Sichern", "channel_pager": "Piepser"},
        "he": {"stop_kind": "להפסיק {kind}?"},
    }
    changes = {"defaults": {"locale": "fr"}, "channels": {"pager": {"providers": ["main"]}}}
    node = await world.start(preference_page={"words": words}, **changes)
    await node.add_user()
    link = await link_from(node, "marketing", user="ada")

    for language, said in {
        "en": ["&lt;b&gt;Keep", "Pager"],
        "de": ["Auswahl speichern"],
        "de-AT": ["Sichern", "Piepser", "Alles ausschalten"],
        "he-IL": ['lang="he" dir="rtl"', "להפסיק Marketing?", "Turn everything off"],
        "sv": ["Tout désactiver"],
    }.items():
        text = await text_of(node, link, language)
        assert [each for each in said if each not in text] == []


@pytest.mark.parametrize(
    ("sections", "fix"),
    [
        ({"preference_page": {"words": {"de": {"safe": "x"}}}}, r"words.de.safe`. Did you mean `save`"),
        ({"preference_page": {"words": {"de": {"stop_kind": "{name}"}}}}, r"cannot use {name}. It has {by} and {kind}"),
        ({"preference_page": {"words": {"de": {"save": " "}}}}, r"words.de.save` is empty"),
        ({"preference_page": {"words": {"german": {}}}}, r"words.german` is not a language tag"),
        ({"kinds": {"orders": {"title": {"de-de-de": "x"}}}}, r"title.de-de-de` is not a language tag"),
        ({"kinds": {"orders": {"title": {"pt_br": "x", "pt-BR": "y"}}}}, r"has the language pt-BR twice"),
        ({"kinds": {"orders": {"channels": ["emial"]}}}, r"kinds.orders.channels.*Did you mean `email`"),
    ],
)
async def test_a_mistake_in_its_settings_stops_start_up_and_is_named(world, sections, fix):
    with pytest.raises(Invalid, match=fix):
        await world.start(**sections)


@pytest.mark.parametrize("language", sorted(shipped().keys() - {"en"}))
def test_each_language_has_every_word_with_its_placeholders(language):
    def shape(words):
        return {name: sorted(PLACEHOLDER.findall(text)) for name, text in words.items()}

    assert shape(shipped()[language]) == shape(shipped()["en"])


async def test_a_user_who_left_as_a_guest_can_come_back_on_her_own_page(tidings, link, browser):
    await click(tidings, await link_from(tidings, "marketing", to=HERS))
    page = await browser.open(tidings.url + link)
    await expect(page.get_by_role("main")).not_to_contain_text("Ask the sender")

    await double_click(page.get_by_role("button", name="Subscribe again"))

    await expect(page.get_by_role("status")).to_have_text("Your choices are saved.")
    assert await mail(tidings, "marketing") == SENT


async def test_a_no_for_an_address_that_is_not_her_own_is_shown_and_undone_there(tidings, browser):
    await click(tidings, link := await link_from(tidings, "marketing", user="ada", to=OTHER))
    await tidings.post("/v1/suppressions", channel="email", address=ADA["email"], reason="bounced")
    page = await browser.open(tidings.url + link)
    await expect(page.get_by_role("main")).not_to_contain_text("blocked")

    await page.get_by_role("group", name="Offers").get_by_label("Email").check()
    await press(page, "Save choices")

    assert await mail(tidings, "marketing", user="ada", to=OTHER) == await mail(tidings, "marketing", to=OTHER) == SENT


async def test_a_guest_who_comes_back_is_told_what_stays_off(tidings):
    await click(tidings, link := await link_from(tidings, "marketing", to=HERS))
    await choose(tidings, "marketing", False)

    reply = await tidings.api.post(link, data={"action": "resubscribe"}, follow_redirects=True)

    assert "“Offers” stays off" in reply.text
    assert [await mail(tidings, kind, to=HERS) for kind in ("marketing", "orders")] == [OPTED_OUT, SENT]


@pytest.mark.parametrize("recipient", [{"user": "ada"}, {"to": HERS}], ids=["user", "guest"])
@pytest.mark.parametrize(("reason", "codes_come"), [("bounced", False), ("complained", True)])
async def test_it_says_whether_sign_in_codes_still_come(tidings, recipient, reason, codes_come):
    link = await link_from(tidings, "marketing", **recipient)
    await tidings.post("/v1/suppressions", channel="email", address=ADA["email"], reason=reason)
    await tidings.api.post(link, data={"action": "resubscribe"})
    text = await text_of(tidings, link)

    assert (await mail(tidings, "login", **recipient) == SENT) == codes_come
    assert ("even sign-in codes" not in text) == codes_come
    assert codes_come or "does not affect" not in text
    assert "Ask the sender" in text
    assert "Subscribe again" not in text


async def test_back_shows_her_choices_as_they_are_now(tidings, link, browser):
    page = await browser.open(tidings.url + link)
    offers, push = page.get_by_label("Email"), page.get_by_label("Push")
    await press(page, "Turn everything off")
    await expect(page.get_by_role("status")).to_contain_text("now off")
    await offers.check()
    await press(page, "Save choices")
    await push.check()
    await offers.uncheck()
    await press(page, "Save choices")
    await choose(tidings, "marketing", True)

    for _ in range(2):
        await page.evaluate("window.isOld = true; history.back()")
        await page.wait_for_function("!window.isOld && document.readyState === 'complete'")
        await expect(page.get_by_role("status")).to_have_count(0)
        await expect(offers).to_be_checked()
        await expect(push).to_be_checked()
    assert browser.mishaps == []


@pytest.mark.parametrize("button", ["Unsubscribe", "Save choices", "Turn everything off"])
async def test_a_double_click_is_one_choice(tidings, link, browser, button):
    page = await browser.open(tidings.url + link)
    await page.get_by_label("Push").uncheck()

    await double_click(page.get_by_role("button", name=button))

    await expect(page.get_by_role("status")).to_be_visible()
    assert len((await tidings.get("/v1/users/ada/preferences"))["history"]) == 1


async def test_it_says_that_an_account_was_deleted_only_if_it_was(tidings, link):
    unknown = "/u/" + tidings.service.runtime.keyring.seal(b"unsubscribe", Link("marketing", "email", "lost"))
    await erase(tidings)

    assert "has been deleted" in await text_of(tidings, link)
    assert "has been deleted" not in await text_of(tidings, unknown)
    assert "You are unsubscribed" not in await text_of(tidings, f"{unknown}?done=everything_off")
    await tidings.api.post(unknown, data={"action": "everything_off"})
    assert "it will get no optional messages" in await text_of(tidings, unknown)
    assert await tidings.fate(await tidings.send(user={"id": "lost", **OTHER}, content=MAIL)) == OPTED_OUT


async def test_a_trailing_slash_is_forgiven(tidings, link, browser):
    page = await browser.open(f"{tidings.url}{link}/")
    await press(page, "Unsubscribe")
    await expect(page.get_by_role("status")).to_have_text("You are unsubscribed from “Offers” by email.")

    await click(tidings, await link_from(tidings, "orders", user="ada") + "/")
    assert await mail(tidings, "orders") == OPTED_OUT


async def test_no_mistake_gets_json(tidings, link):
    api = await tidings.client()
    replies = [
        *[await api.get(path) for path in ("/u", "/u/", f"{link}/more", f"{link}%00")],
        await api.put(link),
        await api.post(link, data={"action": "save", "on": "\0"}),
        await api.post(link, files={"action": ("file", b"save")}),
    ]

    assert [each.status_code for each in replies] == [404, 404, 404, 422, 405, 422, 400]
    assert {each.headers["content-type"] for each in replies} == {"text/html; charset=utf-8"}


@pytest.mark.store("sqlite")
async def test_a_locked_store_gets_a_page_in_her_language_and_mail_programs_a_503(
    tidings, link, browser, store, monkeypatch
):
    monkeypatch.setattr(driver, "BUSY_SECONDS", 0.05)
    page = await browser.open(tidings.url + link, locale="de-DE")
    with closing(apsw.Connection(store["store"]["url"].removeprefix("sqlite:///"))) as other:
        other.set_busy_timeout(30_000)
        other.execute("BEGIN IMMEDIATE")
        await press(page, "Abbestellen")
        reply = await tidings.api.post(link, data={"List-Unsubscribe": "One-Click"})

    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")
    await expect(page.get_by_role("heading")).to_have_text(shipped()["de"]["unavailable_title"])
    await page.get_by_role("link").click()
    await expect(page.get_by_role("button", name="Abbestellen")).to_be_visible()


@pytest.mark.timeout(600)
async def test_every_page_is_accessible_from_right_to_left(tidings, link, browser):
    guest = await link_from(tidings, "marketing", to=OTHER)
    gone = await link_from(tidings, "marketing", user={"id": "gone", "email": "gone@example.com"})
    await erase(tidings, "gone")
    await tidings.post("/v1/suppressions", channel="sms", address=ADA["phone"], reason="bounced")
    page = await browser.open("about:blank", viewport=PHONE, locale="ar-EG")

    for path in (link, guest, gone, "/u/x"):
        await page.goto(tidings.url + path)
        await expect(page.locator("html")).to_have_attribute("dir", "rtl")
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            assert await serious_violations(page) == []
        assert await fits_its_width(page)
    assert browser.mishaps == []
