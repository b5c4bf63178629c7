"""A mail that is filled in from a skeleton is the mail that finishing it whole would give."""

import random

import pytest

from tests.rendering.support import content_of, saved
from tidings.rendering import RenderError, messages, skeletons

HEAD = "<!doctype html><html><head><title>{{ a }}</title><style>%s</style></head><body>"
CSS = "p{color:#111} .big{font-size:20px} @media (max-width:600px){p{color:#222}}"
MJML = """<mjml><mj-head><mj-title>{{ a }}</mj-title><mj-preview>{{ b }}</mj-preview>%s</mj-head>
<mj-body><mj-section><mj-column>%s</mj-column></mj-section></mj-body></mjml>"""
PAGES = {
    "words": HEAD % CSS + "<p>Hi {{ a }}, {{ b }}{{ c }}!</p><pre> {{ a }} </pre><ul><li>{{ c }}<li>{{ b }}</ul>",
    "no style sheet": "<p title='{{ a }}'>{{ b }}</p><img alt=\"{{ c }}\" src=\"{{ a }}\">",
    "links": HEAD % CSS + '<a href="{{ a }}">{{ b }}</a> or <a href="mailto:{{ c }}">{{ a }}</a> '
    '<a href="{{ b }}"></a> <a href="/?x=1&y={{ c }}">Go</a><a href="{{ a }}"><img alt="{{ b }}"></a>',
    "classes and styles": HEAD % CSS + '<p class="{{ a }}" style="display:{{ b }}">{{ c }}</p><p id={{ a }}>x</p>',
    "in the style sheet": HEAD % "p{color:{{ a }}} .{{ b }}{margin:0}" + '<p class="big">{{ c }}</p>',
    "selected by attribute": HEAD % 'a[href^="tel:"]{color:red}' + '<a href="{{ a }}" title="{{ b }}">{{ c }}</a>',
    "open ends": HEAD % CSS + "<p>&{{ a }} &#{{ b }}; <{{ c }}>x</p>",
    "comments": HEAD % CSS + '<!--[if mso]><v:rect href="{{ a }}">{{ b }}</v:rect><![endif]--><!-- {{ c }}> x --><p>y',
    "safe": HEAD % CSS + "<p>{{ a | safe }}{{ b }}{{ c | safe }}</p>",
    "hidden": HEAD % CSS + '<div style="display:none">{{ a }}</div><table>{{ b }}<tr><td>{{ c }}</table>',
    "loops and macros": HEAD % CSS + "{% macro row(x) %}<p>{{ x }}</p>{% endmacro %}"
    "{% set s %}<b>{{ a }}</b>{% endset %}"
    "{% for x in [a, b, c] if x | length > 2 %}{{ row(x) }}{% endfor %}{{ s }}{{ s | upper }}",
    "a layout": '{% extends "base.html" %}{% block main %}{{ super() }}<p>{{ b }}</p>{% endblock %}',
    "mjml": MJML % ("", '<mj-text>{{ a }} <b>{{ b }}</b><br>{{ c }}</mj-text>'
                    '<mj-button href="{{ a }}">{{ b }}</mj-button><mj-image src="{{ c }}" alt="{{ b }}" />'),
    "mjml with values in its styles": MJML % ('<mj-style inline="inline">.{{ c }} {color:red}</mj-style>',
                                              '<mj-text color="{{ a }}"><p class="big">{{ b }}</p></mj-text>'),
}  # fmt: skip
PARTIALS = {"base.html": HEAD % CSS + "{% block main %}<h1>{{ a }}</h1>{% endblock %}<p>{{ c }}</p>"}
WORDS = ["Ada", "big", "none", "copy", "amp;", "65", "tel:1", "#top", "https://example.com/?a=1&b=2", "mailto:Ada", "p"]
ODD = [
    *"&<>\"' \t\n\r\xa0\u202f\u2003\u200b\ufeff\x85\x0c=/;-é日🙂Q\\",
    "--",
    "--!",
    "</p>",
    "<!--",
    "&amp;",
    "]]>",
    "{{",
    "",
]


def some_value(rng):
    if rng.random() < 0.5:
        return rng.choice(WORDS)
    return "".join(rng.choice(rng.choice([WORDS, ODD])) for _ in range(rng.randint(1, 4)))


def outcome(template, variables):
    try:
        return content_of(template, "email", variables)
    except RenderError as error:
        return error.detail


def mail(html):
    return saved({"email": {"subject": "Hi", "html": html}}, partials=PARTIALS)


def whole(pieces, where, with_text):
    return skeletons.finish_whole("".join(pieces), where, with_text=with_text)


@pytest.mark.parametrize("name", PAGES)
def test_the_fast_way_and_the_long_way_give_the_same_mail(name, monkeypatch):
    rng, template = random.Random(name), mail(PAGES[name])
    recipients = [{key: some_value(rng) for key in "abc"} for _ in range(150)]
    recipients += [each | {"c": some_value(rng)} for each in recipients]

    fast = [outcome(template, each) for each in recipients * 3]

    monkeypatch.setattr(messages, "finish", whole)
    assert fast == [outcome(template, each) for each in recipients] * 3


@pytest.mark.parametrize("name", ["words", "links", "comments", "loops and macros", "a layout", "mjml"])
def test_a_shape_is_finished_once_and_holds_nobodys_values(name, monkeypatch):
    template = mail(PAGES[name].replace("{{ s | upper }}", "").replace("{{ c }}> x -->", "{{ c }} x -->{{ a }}"))

    def for_member(number):
        return content_of(template, "email", {key: f"O'{key} & member{number}x\xa0€" for key in "abc"})

    for_member(0), for_member(1)
    monkeypatch.delattr(skeletons, "finish_html")
    content = for_member(2)

    assert "member2x" in content.html
    assert "member2x" in content.text
    assert not any(f"member{other}x" in content.html + content.text for other in (0, 1))


def test_a_value_in_a_class_makes_a_shape_of_its_own_for_the_other_values(monkeypatch):
    template = mail(HEAD % CSS + '<p class="{{ c }}">{{ b }}</p>')
    for number in range(4):
        content_of(template, "email", {"a": "Hi", "b": f"member{number}", "c": "big"})

    monkeypatch.delattr(skeletons, "finish_html")

    assert "font-size: 20px" in content_of(template, "email", {"a": "Hi", "b": "Ada", "c": "big"}).html
