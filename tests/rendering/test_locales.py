import pytest

from tests.rendering.support import content_of, email, saved, sms, sms_refusal
from tidings.model.addresses import parse_locale
from tidings.rendering import fits_gsm, render

NOON = "2030-01-31T12:00:00.000Z"


@pytest.mark.parametrize(("locale", "used"), [("pt-BR", "pt"), ("pt_br", "pt"), ("fi", None), ("en", None)])
def test_locale_falls_back_without_mixing_languages(locale, used):
    base = {"subject": "Hello", "text": "Body", "html": "<p>Body</p>"}
    template = saved({"email": base}, {"pt": {"email": {"subject": "Olá", "text": "Corpo"}}})

    rendered = render(template, "email", {}, locale=parse_locale(locale), timezone="UTC", default_locale=None)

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
        ("money('eur')", 1234.5, "de", "1.234,50 €"),
        ("money('USD', minor=true)", 1999, "en", "$19.99"),
        ("money('JPY', minor=true)", 1999, "en", "¥1,999"),
        ("money('IDR', minor=true)", 150000, "en", "IDR1,500"),
        ("money('IDR', minor=true)", 150050, "en", "IDR1,500.50"),
        ("money('KWD', minor=true)", 1999, "en", "KWD1.999"),
        ("money('USD')", 10.125, "en", "$10.13"),
        ("money('USD')", -10.125, "en", "-$10.13"),
        ("money('INR')", 1234567, "en-IN", "₹12,34,567.00"),
        ("number(0)", 2.5, "en", "3"),
        ("percent", 0.125, "en", "13%"),
        ("round(2)", 10.125, "en", "10.13"),
        ("number", 1234.5, "de-ZZ-X1", "1.234,5"),
        ("number", 1234.5, "zzz", "1,234.5"),
    ],
)
def test_values_are_written_in_the_locale_and_zone(expression, value, locale, text):
    assert sms(f"{{{{ x | {expression} }}}}", {"x": value}, locale=locale, timezone="Pacific/Auckland") == text


@pytest.mark.parametrize("locale", ["en", "de", "fr", "sv", "de-CH", "es"])
def test_our_filters_keep_a_text_in_the_cheap_alphabet(locale):
    source = "{{ at | time }} {{ at | datetime('short') }} {{ -12345.5 | money('EUR') }} {{ 0.5 | percent }}"

    assert fits_gsm(sms(source, {"at": NOON}, locale=locale))


def test_a_mail_keeps_its_no_break_spaces():
    assert "12:00\u202fPM" in email("<p>{{ at | time }}</p>", {"at": NOON}).html


@pytest.mark.parametrize(
    ("typed", "used"),
    [
        *(("zh-TW", "zh-Hant"), ("zh_HK", "zh-Hant"), ("zh_TW_#Hant", "zh-Hant"), ("zh-CN", "zh"), ("iw", "he")),
        *(("iw_IL", "he"), ("pt_PT.UTF-8", "pt-BR"), ("pt-rBR", "pt-BR"), ("no", "nb"), ("sr_RS@latin", "sr-Latn")),
        *(("en_US.UTF-8", "base"), ("C.UTF-8", "base"), ("fi", "base"), ("da", "base")),
    ],
)
def test_the_nearest_translation_is_found_however_a_system_writes_the_locale(typed, used):
    tags = ("zh", "zh-Hant", "he", "pt-BR", "nb", "sr", "sr-Latn")
    template = saved({"chat": {"text": "base"}}, {tag: {"chat": {"text": tag}} for tag in tags})

    assert content_of(template, "chat", locale=parse_locale(typed)).text == used


@pytest.mark.parametrize(
    ("locale", "stated", "text"),
    [("ja", "en", "Jan 31, 2030"), ("en-GB", "en", "31 Jan 2030"), ("ja", None, "2030/01/31")],
)
def test_dates_follow_the_text_where_its_language_is_known(locale, stated, text):
    assert sms("{{ at | date }}", {"at": NOON}, locale=locale, default_locale=stated) == text


def test_plurals_follow_the_language():
    source = "{% for n in [1, 2, 5, 21, 1.5] %}{{ n | plural(one='a', few='b', many='c', other='d') }}{% endfor %}"

    assert [sms(source, locale=locale, default_locale=locale) for locale in ("ru", "en", "ja")] == [
        "abcad",
        "adddd",
        "ddddd",
    ]


def test_text_that_fell_back_keeps_the_plurals_of_its_own_language():
    source = "{{ 1 | plural(one='item', other='items') }}"

    assert sms(source, locale="ja", default_locale="en") == "item"


@pytest.mark.parametrize(
    ("source", "fix"),
    [
        ("{{ '31/01/2030' | date }}", "like 2030-01-31T09:00:00Z"),
        ("{{ 1896091200000 | date }}", "seconds since 1970"),
        ("{{ 'NaN' | number }}", "must be a number"),
        ("{{ '1e999999' | money('EUR') }}", "must be a number"),
        ("{% set sign = '€' %}{{ 1 | money(sign) }}", "three-letter code"),
    ],
)
def test_a_value_that_cannot_be_formatted_names_the_fix(source, fix):
    error = sms_refusal(source)

    assert error.code == "template_error"
    assert fix in error.detail


@pytest.mark.parametrize(
    ("pattern", "written"),
    [
        ("YYYY-MM-DD", "2030-12-30"),
        ("D MMMM YY", "30 December 30"),
        ("'Day' D 'of' y", "Day 364 of 2030"),
        ("Y-'W'ww", "2031-W01"),
    ],
)
def test_capitals_mean_the_year_and_the_day_where_a_week_or_a_day_of_the_year_makes_no_sense(pattern, written):
    assert sms("{{ at | date(pattern) }}", {"at": "2030-12-30", "pattern": pattern}, locale="en-GB") == written
