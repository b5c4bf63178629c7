import html
import re

import pytest
from msgspec.structs import replace
from playwright.async_api import expect

from tests.console.support import ORDER, Operator, button, field_of, link, news, open_console, words_of
from tidings.console.drafts import Draft
from tidings.model.templates import Content
from tidings.model.time import to_datetime
from tidings.model.views import TemplateView
from tidings.operations.previews import for_a_test


async def edit(operator, page, path=None, **form):
    """Post the editor's form, as it is on this page."""
    action = html.unescape(re.search(r'id="editor" method="post" action="([^"]+)"', page.text)[1])
    state = {name: field_of(page, name) for name in ("state", "once")}
    return await operator.post(action.replace("/console/editor", path or "/console/editor"), **state, **form)


async def open_editor(browser, node, **options):
    await node.add_template("shipped", "orders", **ORDER)
    page = await open_console(browser, node, **options)
    await page.goto(f"{node.url}/console/templates/shipped")
    return page


async def test_editing_one_channel_keeps_the_rest_and_a_mistake_loses_nothing(tidings, operator):
    push = {"title": "Shipped", "data": {"order": "{{ order }}", "n": [1]}}
    before = await tidings.add_template("shipped", locales={"pt": {"sms": {"text": "Enviado"}}}, **ORDER, push=push)
    page = await operator.client.get("/console/templates/shipped", params={"channel": "sms"})

    refused = await edit(operator, page, action="save", **{"field.text": "Oops {{ order"})
    assert ("syntax error" in refused.text, "Oops {{ order" in words_of(refused)) == (True, True)
    await edit(operator, refused, action="save", **{"field.text": "Two\r\nlines"})

    after = await tidings.get("/v1/templates/shipped")
    assert after["channels"] == before["channels"] | {"sms": {"text": "Two\nlines"}}
    assert (after["version"], after["locales"], after["kind"]) == (2, before["locales"], None)


async def test_saving_never_replaces_anothers_work_unawares(tidings, operator):
    await tidings.add_template("shipped", sms={"text": "First"})
    page, blank = await operator.client.get("/console/templates/shipped"), await operator.client.get("/console/editor")
    await tidings.add_template("shipped", sms={"text": "Theirs"})
    mine = {"name": "shipped", "kind": "*", "action": "save", "field.text": "Mine", "field.subject": "Mine"}

    assert "Choose another name" in words_of(await edit(operator, blank, **mine))
    warned = await edit(operator, page, **mine)
    assert "while you were editing" in words_of(warned)
    assert "Saved as version 3" in words_of(await edit(operator, warned, **mine))


@pytest.mark.parametrize("ending", ["time", "another sign-in"])
async def test_a_draft_outlives_the_session(tidings, world, browser, ending):
    page = await open_editor(browser, tidings)
    if ending == "time":
        await world.advance("12h")
    else:
        await page.context.request.post(f"{tidings.url}/console/sign-in", form={"key": tidings.key})
    await page.get_by_label("Subject").fill("Typed too late")
    await expect(page.get_by_text("Your session has ended")).to_be_visible()

    await button(page, "Save").click()
    for key in ("tid_mistyped", tidings.key):
        await expect(page.get_by_role("alert")).to_contain_text("get back" if key != tidings.key else "unknown")
        await page.get_by_label("API key").fill(key)
        await button(page, "Sign in").click()

    await expect(news(page)).to_contain_text("Nothing has been saved")
    await expect(page.get_by_label("Subject")).to_have_value("Typed too late")
    await button(page, "Save").click()
    await expect(news(page)).to_contain_text("Saved as version 2")


async def test_a_form_that_no_page_of_ours_gave_out_is_not_carried_through_signing_in(tidings):
    response = await (await tidings.client()).post("/console/editor?draft=made-up", data={"state": "Planted"})

    assert (response.status_code, response.text) == (303, "")


async def test_reload_and_back_keep_what_was_typed_and_a_tab_keeps_the_focus(tidings, browser):
    page = await open_editor(browser, tidings)
    methods, dialogs = [], []
    page.on("dialog", dialogs.append)
    await page.get_by_label("Subject").fill("Typed")
    await expect(page.locator("#preview").get_by_text("Typed")).to_be_visible()
    await page.reload()
    await expect(page.get_by_label("Subject")).to_have_value("Typed")

    await button(page, "sms").press("Enter")
    await expect(page.get_by_label("Subject")).to_have_count(0)
    await expect(button(page, "sms")).to_be_focused()
    await page.get_by_label("Language to add").fill("de")
    await page.keyboard.press("Enter")
    await expect(button(page, "de")).to_be_focused()
    page.on("request", lambda request: request.frame == page.main_frame and methods.append(request.method))
    await page.reload()
    await page.go_back()
    await page.go_back()

    await expect(page.get_by_label("Subject")).to_have_value("Typed")
    await expect(page.get_by_text("not saved")).to_be_visible()
    assert (set(methods), dialogs) == ({"GET"}, [])


async def test_a_draft_that_was_left_is_listed_for_its_key_until_it_is_discarded(tidings, browser):
    page = await open_editor(browser, tidings)
    await page.get_by_label("Subject").fill("Typed")
    await expect(page.locator("#preview").get_by_text("Typed")).to_be_visible()
    other = await Operator.sign_in(tidings, await tidings.create_key("admin"))
    assert (await other.client.get(page.url)).status_code == 404
    assert "not saved" not in await other.read("/console/templates")

    await link(page, "Templates").click()
    await link(page, "shipped").first.click()
    await expect(page.get_by_label("Subject")).to_have_value("Typed")
    await link(page, "Templates").click()
    await button(page, "Discard the draft of shipped").click()

    await expect(news(page)).to_have_text("The draft is discarded.")
    await expect(page.get_by_text("not saved")).to_have_count(0)


async def test_a_draft_is_forgotten_after_30_days(tidings, world, operator):
    kept = await edit(operator, await operator.client.get("/console/editor"), **{"field.subject": "Typed"})

    for days, status in (("29d", 200), ("2d", 404)):
        await world.advance(days)
        assert (await (await Operator.sign_in(tidings)).client.get(kept.url)).status_code == status


async def test_a_preview_that_arrives_late_does_not_undo_what_was_submitted(operator):
    page = await operator.client.get("/console/editor")

    submitted = await edit(operator, page, **{"field.text": "All of it"})
    await edit(operator, page, "/console/editor/preview", **{"field.text": "All o"})

    assert "All of it" in await operator.read(submitted.url)


async def test_made_up_values_do_not_stick_and_the_sample_data_outlives_a_save(tidings, browser):
    page = await open_editor(browser, tidings)
    sample = page.get_by_label("Sample data")
    for name in ("c", "co", "coupon"):
        await page.get_by_label("Subject").fill(f"Use {{{{ {name} }}}}")
        await expect(page.locator("#made-up")).to_have_text(f'{{ "{name}": "[{name}]", "order": "[order]" }}')
    await expect(sample).to_have_value("")

    await sample.fill('{"order": 7}')
    await expect(page.locator("#made-up")).to_have_text('{ "coupon": "[coupon]" }')
    await button(page, "Copy to the sample data").click()
    await expect(sample).to_be_focused()
    await button(page, "Save").click()
    await expect(news(page)).to_contain_text("Saved as version 2")
    await link(page, "Templates").click()
    await expect(page.get_by_text("not saved")).to_have_count(0)
    await link(page, "shipped").click()

    await expect(sample).to_have_value('{\n  "coupon": "[coupon]",\n  "order": 7\n}')


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("{{ shop.name }}: {{ price + 1 }} for {{ user.name }}", "[shop.name]: 43 for Sam Sample"),
        ("{{ due }}, {{ due | date }}", "2030-01-31T09:00:00Z, Jan 31, 2030"),
        ("{{ total }} {{ total | money(currency) }} {{ off | percent }}", "42 $42.00 20%"),
        ("{{ n }} {{ n | plural(one='day', other='days') }} {{ '%.1f' | format(x) }}", "42 days 42.0"),
        ("{% for line in order.lines %}{{ line.name }} {{ line.at | time }};{% endfor %}", "[order.lines.name] 9:00"),
        ("{{ tags | join(', ') }} ({{ tags | length }})", "[tags], [tags] (2)"),
        ("{{ lines | sum(attribute='price') }} {{ lines | map(attribute='name') | first }}", "84 [lines.name]"),
        ("{% for line in lines | selectattr('paid') | sort(attribute='n') %}{{ line.n + 1 }} {% endfor %}", "43 43"),
        ("{% for day, group in visits | groupby('day') %}{{ day | date }} {{ group | length }}{% endfor %}", "2030 2"),
        ("{% for name, price in prices | dictsort %}{{ name }} {{ price | number }}{% endfor %}", "key 42"),
        ("{% set first = lines[0] %}{{ first.price | money('EUR') }}", "€42.00"),
        ("{% macro row(it) %}{{ it.at | date }}{% endmacro %}{{ row(visit) }}", "Jan 31, 2030"),
        ("{% for line in lines %}{% include 'line.txt' %}{% endfor %}", "42 left. 42 left."),
        ("{% if plan == 'gold' and seats > 2 %}Gold{% endif %} {{ note | default('none') }}", "Gold none"),
        ("{{ count }}: {% for item in items %}{{ item.data.title }} {% endfor %}", "2: [items.data.title] [items"),
        ("{{ user.attributes.plan }} {{ 'Dear ' + name }} {{ track_url }}", "plan] Dear [name] https://example.com/"),
    ],
)
async def test_made_up_values_suit_what_the_template_does_with_them(tidings, operator, text, shown):
    await tidings.put("/v1/partials/line.txt", source="{{ line.stock | number }} left. ")
    await tidings.add_template("t", sms={"text": text})

    assert shown in (await operator.read("/console/templates/t")).partition("Preview")[2].partition("Made up")[
        0
    ].replace(text, "")


async def test_the_preview_makes_up_no_field_of_the_user(operator):
    page = await operator.client.get("/console/editor", params={"channel": "sms"})

    preview = await edit(operator, page, "/console/editor/preview", **{"field.text": "Hi {{ user.first_name }}"})

    assert 'class="notice bad"' in preview.text
    assert "made-up" not in preview.text


async def test_a_template_whose_preview_fails_is_saved_only_on_purpose(tidings, browser):
    page = await open_editor(browser, tidings)
    await page.get_by_label("Sample data").fill('{"order": "A-7"}')
    await page.get_by_label("Subject").fill("{{ order | number }}")
    await button(page, "sms").click()
    await expect(button(page, "sms")).to_be_focused()

    await button(page, "Save").click()
    await expect(news(page)).to_contain_text("It was not saved, since its preview fails. channels.email.subject")
    assert (await tidings.get("/v1/templates/shipped"))["version"] == 1
    await button(page, "Save anyway").click()
    await expect(news(page)).to_contain_text("now use. Its preview still fails.")


async def test_a_new_template_needs_a_kind_to_be_chosen(tidings, operator):
    page = await operator.client.get("/console/editor", params={"channel": "sms"})
    form = {"name": "code", "action": "save", "field.text": "Hi"}

    refused = await edit(operator, page, kind="", **form)
    assert "Choose a kind." in words_of(refused)
    assert "login (transactional priority, always on)" in words_of(refused)
    await edit(operator, refused, kind="login", **form)
    assert (await tidings.get("/v1/templates/code"))["kind"] == "login"


async def test_the_default_tab_previews_the_default_words_even_if_the_default_language_is_translated(world):
    tidings = await world.start(defaults={"locale": "pt"})
    await tidings.add_template(
        "t", sms={"text": "Ship{{ 'ped' }}"}, locales={"pt": {"sms": {"text": "Envi{{ 'ado' }}"}}}
    )
    operator = await Operator.sign_in(tidings)

    assert "Shipped" in await operator.read("/console/templates/t")
    assert "Enviado" in await operator.read("/console/templates/t", locale="pt")


async def test_a_link_to_any_version_shows_that_version(tidings, operator):
    for number in range(1, 31):
        await tidings.add_template("t", sms={"text": f"Text number {number}."})

    page = await operator.read("/console/templates/t", version=2)

    assert ("Text number 2." in page, "This is from version 2." in page, "Next page" in page) == (True, True, True)
    for version, status in (("31", 404), ("-1", 404), ("9" * 30, 404), ("two", 422)):
        assert (await operator.client.get("/console/templates/t", params={"version": version})).status_code == status


async def test_a_subject_of_several_lines_is_saved_as_it_was(tidings, browser):
    await tidings.add_template("t", email={"subject": "Order\nshipped", "text": "Hi"})
    page = await open_console(browser, tidings)
    await page.goto(f"{tidings.url}/console/templates/t")

    await button(page, "Save").click()

    await expect(news(page)).to_contain_text("Nothing has changed")


def test_a_draft_keeps_copies_headers_and_thread_and_a_test_goes_without_copies():
    mail = Content(subject="Hi", text="Hi", cc=["{{ boss }}"], bcc=["a@example.com"], headers={"X-A": "1"}, thread="t")
    saved = TemplateView("t", 1, None, {"email": mail}, {}, [], False, to_datetime(0))

    draft = Draft.from_form({"state": Draft.of(saved, saved).state, "field.subject": "Hello"})

    assert draft.document().channels == {"email": replace(mail, subject="Hello")}
    assert for_a_test(mail) == replace(mail, cc=None, bcc=None)


@pytest.mark.store("sqlite")
async def test_a_push_is_previewed_with_its_options_and_keeps_them(tidings, operator):
    actions = [{"action": "track", "title": "Track it", "url": "/track"}]
    push = {"title": "Hi", "subtitle": "Below", "badge": 0, "image": "{{ picture }}", "actions": actions}
    await tidings.add_template("shipped", push=push, sms={"text": "Hi", "from": "{{ sender }}"})
    page = await operator.client.get("/console/templates/shipped", params={"channel": "push"})
    text = await operator.client.get("/console/templates/shipped", params={"channel": "sms"})

    for words in ("Image https://example.com/image.jpg", "Badge 0", "Action Track it"):
        assert words in words_of(page)
    assert "From +12025550100" in words_of(text)
    await edit(operator, page, action="save", **{"field.sound": "default"})
    assert (await tidings.get("/v1/templates/shipped"))["channels"]["push"] == push | {"sound": "default"}
