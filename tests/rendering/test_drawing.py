"""What is sent draws in Chromium as its source does."""

import random
from pathlib import Path

import pytest

from tests.rendering.support import email
from tests.support.browser import DESK, PHONE
from tidings.model.templates import Content
from tidings.rendering import literal

MAILS = Path(__file__).parent / "mails"
VIEWS = [(DESK, "light"), (PHONE, "light"), (DESK, "dark")]
LOOKS = """() => [...document.querySelectorAll("html, body, body *")].map(element => {
    const style = getComputedStyle(element), {x, y, width, height} = element.getBoundingClientRect();
    const names = ["color", "background", "font", "margin", "padding", "text-decoration", "direction", "display"];
    const sides = ["top", "right", "bottom", "left"].map(side => `border-${side}`);
    return [element.tagName, element.naturalWidth, element.href, x, y, width, height,
            ...[...names, ...sides].map(name => style.getPropertyValue(name))].join(" | ");
})"""


@pytest.fixture
async def tab(browser):
    return await browser.open("about:blank")


def as_literal(html):
    return literal("email", Content(subject="Hi", html=html)).html


async def show(tab, size, scheme):
    await tab.set_viewport_size(size)
    await tab.emulate_media(color_scheme=scheme)


async def drawn(tab, html):
    """How each element looks in each view, and then with the pointer over each link."""
    await tab.set_content(html)
    await tab.mouse.move(0, 0)
    looks = []
    for view in VIEWS:
        await show(tab, *view)
        looks.append(await tab.evaluate(LOOKS))
    for link in await tab.locator("a:visible").all():
        await link.hover(force=True)
        looks.append(await tab.evaluate(LOOKS))
    return looks


@pytest.mark.parametrize("name", ["tables", "hybrid", "dark", "right_to_left"])
async def test_html_draws_as_its_source_does(tab, name):
    source = (MAILS / f"{name}.html").read_text()
    mail = email(source).html

    expected = await drawn(tab, source)

    assert mail.count("style=") > source.count("style=")
    assert await drawn(tab, mail) == expected
    assert await drawn(tab, as_literal(source)) == expected
    assert await drawn(tab, as_literal(mail)) == expected  # This is how the console sends a template's test.


async def test_mjml_keeps_its_words_apart_and_its_rules_in_force(tab):
    async def style(selector, name):
        return await tab.locator(selector).evaluate(f"element => getComputedStyle(element).{name}")

    source = (MAILS / "newsletter.mjml").read_text()
    mail = email(source).html
    await tab.set_content(mail)

    assert await tab.inner_text(".lead") == "Ada Lee"
    assert [await style(".lead", "color"), await style(".lead", "fontSize")] == ["rgb(17, 17, 17)", "20px"]
    await tab.hover(".more")
    assert await style(".more", "color") == "rgb(204, 51, 0)"
    await show(tab, PHONE, "dark")
    assert [await style(".lead", "color"), await style(".lead", "fontSize")] == ["rgb(238, 238, 238)", "16px"]
    expected = await drawn(tab, mail)
    assert await drawn(tab, as_literal(source)) == expected
    assert await drawn(tab, as_literal(mail)) == expected


async def test_any_mix_of_rules_draws_as_its_source_does(tab):
    chance = random.Random(1)
    selectors = ["*", "p", "b", ".a", ".b", "p.a", "p > b", "p:first-child", ":not(.a)", "[title^=a]", ":not(:hover)"]
    sizes = ["margin", "margin-top", "margin-inline-start", "font-size", "line-height", "border-top-width"]
    forms = ["color: #%d00", "font: %dpx serif", "border: %dpx solid", *(f"{name}: %dpx" for name in sizes)]
    conditions = ["%s", "%s", "@media (max-width: 480px) { %s }", "@media (prefers-color-scheme: dark) { %s }"]

    def declarations(count):
        marks = chance.choices(["", " !important"], [6, 1], k=count)
        return "; ".join(chance.choice(forms) % chance.randint(1, 9) + mark for mark in marks)

    def rule(scope):
        head = ", ".join(f"#{scope} {each}" for each in chance.sample(selectors, chance.randint(1, 2)))
        return chance.choice(conditions) % f"{head} {{ {declarations(3)} }}"

    def tag(name):
        title, style = chance.choice("ab"), declarations(chance.choice([0, 0, 1]))
        return f'<{name} class="{chance.choice("abc")}" title="{title}" style="{style}">x'

    sheet = "".join(rule(f"s{number}") for number in range(40) for _ in range(6))
    body = "".join(f'<div id="s{number}">{tag("p")}{tag("b")}</b>{tag("p")}</div>' for number in range(40))
    source = f"<!doctype html><head><style>{sheet}</style></head><body>{body}</body>"
    mail = as_literal(source)

    assert mail.count("!important") > source.count("!important")
    assert await drawn(tab, mail) == await drawn(tab, source)
