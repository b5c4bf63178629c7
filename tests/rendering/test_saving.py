import re

import pytest

from tests.rendering.support import content_of, saved
from tidings.model.problems import Invalid
from tidings.rendering import RenderError, channels_of, check_partial, read_templates

SMS = {"sms": {"text": "Hi"}}
TOML = '[channels.sms]\r\ntext = "Olá"\r\n'


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("a\nb\n{{ x y }}", "`channels.sms.text`, line 3, has a syntax error"),
        (
            "{% if x %}\n{{ x | mony }}{% endif %}",
            "line 2, has a syntax error: there is no filter `mony`. Did you mean `money`?",
        ),
        ("{{ x is od }}", "Did you mean `odd`?"),
        ("{{ x.upper() }}", "use a filter"),
        ("{{ range(*x) }}", "cannot unpack"),
        ("{% break %}", "outside loop"),
        (
            '\n{% include "foter.txt" %}',
            "line 2, uses the unknown partial `foter.txt`. Did you mean `footer.txt`?",
        ),
        ("{% include name %}", "must name one partial in quotes"),
        ('{% include "broken" %}', "Partial `broken`, line 1, uses the unknown partial `gone`"),
        ("x" * 256_001, "Shorten it to 256,000"),
        ("{{ 1" + " + 1" * 5000 + " }}", "too deeply"),
        ("{% for a in b %}" * 30 + "{% endfor %}" * 30, "nested"),
        ("{{ x }}" * 20_001, "over 20,000 tags"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_source_is_refused_on_saving(source, cause):
    with pytest.raises(RenderError, match=re.escape(cause)):
        saved({"sms": {"text": source}}, partials={"footer.txt": "", "broken": '{% include "gone" %}'})


@pytest.mark.parametrize(
    ("channels", "locales", "cause"),
    [
        ({}, {}, "`channels` is empty"),
        ({"email": {"text": "a"}}, {}, "`channels.email` has no `subject`"),
        ({"email": {"subject": "a"}}, {}, "has no `text` or `html`"),
        ({"chat": {"text": " "}}, {}, "`channels.chat` has no `text`"),
        ({"inbox": {"url": "/a"}}, {}, "has no `title` or `text`"),
        ({"pager": {}}, {}, "`channels.pager` has no"),
        ({"push": {"subject": "a"}}, {}, "`channels.push.subject` is not a field of push"),
        ({"push": {"data": {"a": ["{{"]}}}, {}, "`channels.push.data.a[0]`, line 1"),
        (
            {"x": {"html": "<mjml><mj-body>{% if a %}<mj-section>{% endif %}</mj-body></mjml>"}},
            {},
            "not valid MJML",
        ),
        (SMS, {"pt": {"sms": {}}}, "`locales.pt.sms` has no `text`"),
        (SMS, {"pt": {"chat": {"text": "a"}}}, "Add `channels.chat`"),
        (SMS, {"Portuguese": SMS}, "not a language tag"),
        (SMS, {"pt-BR": SMS, "pt_br": SMS}, "has pt-BR twice"),
        (SMS, {f"a{c}": {"sms": {"text": "x" * 256_000}} for c in "abcdefgh"}, "exceed 2,000,000"),
    ],
)
def test_a_bad_document_is_refused_on_saving(channels, locales, cause):
    with pytest.raises(Invalid, match=re.escape(cause)):
        saved(channels, locales)


def test_a_template_pins_only_the_partials_that_it_uses():
    used = {
        "base": '{% from "macros" import loud %}{{ loud("a") }}{% block b %}b{% endblock %}',
        "macros": "{% macro loud(x) %}{{ x | upper }}{% endmacro %}",
        "more": "{% macro title() %}{{ user.name }}{% endmacro %}",
    }
    page = '{% extends "base" %}{% block b %}{% import "more" as m %}{{ super() }}{{ m.title() }}{% endblock %}'

    template = saved(SMS, {"pt": {"sms": {"text": page}}}, used | {"other": ""})

    assert template.partials == used
    assert channels_of(template.document) == ["sms"]
    assert content_of(template, "sms", {"user": {"name": "Ada"}}, locale="pt").text == "AbAda"


@pytest.mark.parametrize(("name", "source", "cause"), [("../a", "", "Rename"), ("a", "\n{% if %}", "line 2")])
def test_a_bad_partial_is_refused(name, source, cause):
    with pytest.raises(RenderError, match=cause):
        check_partial(name, source)


def test_files_are_read_as_editors_leave_them(tmp_path):
    (tmp_path / "partials").mkdir()
    (tmp_path / "hello.toml").write_bytes(TOML.encode("utf-8-sig"))
    (tmp_path / "partials/base.html").write_bytes("a\r\nb".encode("utf-8-sig"))
    for name in (
        "._hello.toml",
        "hello.toml~",
        "README.md",
        "partials/#a#",
        "partials/a~",
        "partials/.a.swp",
    ):
        (tmp_path / name).write_bytes(b"\xff")

    templates, partials = read_templates(tmp_path)

    assert {name: each.channels["sms"].text for name, each in templates.items()} == {"hello": "Olá"}
    assert partials == {"base.html": "a\nb"}


def test_a_missing_directory_is_empty(tmp_path):
    assert read_templates(tmp_path / "templates") == ({}, {})


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.toml", b"[channels", "not valid TOML"),
        ("a.toml", b"[channels.sms]\ntxt = 'a'", "Did you mean `text`"),
        ("a.toml", TOML.encode("utf-16"), "not in UTF-8"),
        ("partials/a.html", "Olá".encode("latin-1"), "not in UTF-8"),
        ("partials/a.html", b"{% if %}", "syntax error"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, data, cause):
    (tmp_path / "partials").mkdir()
    (tmp_path / name).write_bytes(data)

    with pytest.raises(RenderError, match=f"{name}: .*{cause}"):
        read_templates(tmp_path)
