import pytest

from tests.rendering.support import content_of, saved, sms, sms_refusal
from tidings.model.addresses import parse_locale
from tidings.rendering import render

NOON = "2030-01-31T12:00:00.000Z"


@pytest.mark.parametrize(("locale", "used"), [("pt-BR", "pt"), ("pt_br", "pt"), ("fi", None), ("en", None)])
def test_locale_falls_back_without_mixing_languages(locale, used):
    base = {"subject": "Hello", "text": "Body", "html": "<p>Body</p>"}
    template = saved({"email": base}, {"pt": {"email": {"subject": "Olá", "text": "Corpo"}}})

    rendered = render(template, "email", {}, locale=parse_locale(locale), timezone="UTC")

    content = rendered.content
    assert rendered.locale == used
    assert (content.subject, content.text, content.html) == (("Olá", "Corpo", None) if used else tuple(base.values()))


def test_each_channel_falls_back_on_its_own():
    template = saved(
        {channel: {"text": "base"} for channel in ("sms", "chat", "push")},
        {"PT_br": {"sms": {"text": "pt-BR"}}, "pt": {"sms": {"text": "pt"}, "chat": {"text": "pt"}}},
    )

    texts = [content_of(template, channel, locale="pt-BR").text for channel in ("sms", "chat", "push")]

    assert texts == ["pt-BR", "pt", "base"]


@pytest.mark.parametrize(
    ("expression", "value", "locale", "text"),
    [
        ("date", NOON, "en", "Feb 1, 2030"),
        ("date('long')", NOON, "pt-BR", "1 de fevereiro de 2030"),
        ("date('y-MM-dd')", "2030-01-31", "en", "2030-01-31"),
        ("time", NOON, "de", "01:00"),
        ("time", "2030-01-31 09:30", "de", "09:30"),
        ("datetime", NOON, "de", "01.02.2030, 01:00"),
        ("datetime('d.M. HH:mm')", 1896091200, "de", "1.2. 01:00"),
        ("number", 1234567.5, "de", "1.234.567,5"),
        ("number(2)", "1234567", "en-IN", "12,34,567.00"),
        ("percent", 0.25, "en", "25%"),
        ("money('eur')", 1234.5, "de", "1.234,50\xa0€"),
        ("money('USD', minor=true)", 1999, "en", "$19.99"),
        ("money('JPY', minor=true)", 1999, "en", "¥1,999"),
        ("number", 1234.5, "de-ZZ-X1", "1.234,5"),
        ("number", 1234.5, "zzz", "1,234.5"),
    ],
)
def test_values_are_written_in_the_locale_and_zone(expression, value, locale, text):
    assert sms(f"{{{{ x | {expression} }}}}", {"x": value}, locale=locale, timezone="Pacific/Auckland") == text


def test_plurals_follow_the_language():
    source = "{% for n in [1, 2, 5, 21, 1.5] %}{{ n | plural(one='a', few='b', many='c', other='d') }}{% endfor %}"

    assert [sms(source, locale=locale) for locale in ("ru", "en", "ja")] == ["abcad", "adddd", "ddddd"]


def test_text_that_fell_back_keeps_the_plurals_of_its_own_language():
    source = "{{ 1 | plural(one='item', other='items') }}"

    assert sms(source, locale="ja", default_locale="en") == "item"


@pytest.mark.parametrize(
    ("source", "fix"),
    [
        ("{{ '31/01/2030' | date }}", "like 2030-01-31T09:00:00Z"),
        ("{{ 1896091200000 | date }}", "seconds since 1970"),
        ("{{ 0 | date('%Y') }}", "a pattern like"),
        ("{{ 'NaN' | number }}", "must be a number"),
        ("{{ '1e999999' | money('EUR') }}", "must be a number"),
        ("{{ 1 | money('€') }}", "three-letter code"),
        ("{{ 1 | plural(one='a') }}", "always give `other`"),
    ],
)
def test_a_value_that_cannot_be_formatted_names_the_fix(source, fix):
    error = sms_refusal(source)

    assert error.code == "template_error"
    assert fix in error.detail
