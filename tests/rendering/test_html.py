import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rendering.support import email
from tidings.model.templates import Content
from tidings.rendering import RenderError, literal

MJML = "<mjml>%s<mj-body><mj-section><mj-column>%s</mj-column></mj-section></mj-body></mjml>"
PAGE = '{%% extends "base" %%}{%% block body %%}%s{%% endblock %%}'
BLOCK = "{% block body %}{% endblock %}"


def sent(html):
    return literal("email", Content(subject="Hi", html=html))


def test_the_css_of_a_layout_reaches_the_page():
    base = "<style>p { color: red } @media (max-width: 600px) { p { margin: 0 } }</style>" + BLOCK

    html = email(PAGE % "<p>{{ x }}</p>", {"x": "<"}, {"base": base}).html

    assert '<p style="color: red;">&lt;</p>' in html
    assert "@media (max-width: 600px)" in html


def test_html_without_css_is_left_as_written():
    assert email("<P class=a>Hi").html == "<P class=a>Hi"


def test_mjml_may_come_from_a_layout():
    page = PAGE % '{% for x in xs %}<mj-button href="{{ url }}">{{ x }}</mj-button>{% endfor %}'
    base = "\n<!-- Shared. -->\n" + MJML % ("<mj-head><mj-preview>Peek</mj-preview></mj-head>", BLOCK)

    mail = email(page, {"xs": ["<a>", "b"], "url": "https://example.com/?a=1&b=2"}, {"base": base})

    assert mail.html.startswith("<!doctype html>")
    assert "&lt;a&gt;" in mail.html
    assert mail.text == "<a> (https://example.com/?a=1&b=2)\n\nb (https://example.com/?a=1&b=2)"


def test_mjml_inlines_the_styles_that_ask_for_it():
    head = '<mj-head><mj-style inline="inline">.x { color: red }</mj-style></mj-head>'

    html = email(MJML % (head, '<mj-text><b class="x">Hi</b></mj-text>')).html

    assert '<b class="x" style="color: red;">' in html


def test_finishing_reads_no_file(tmp_path):
    (tmp_path / "a.css").write_text("p { color: green }")
    (tmp_path / "a.mjml").write_text("<mj-text>green</mj-text>")
    css = tmp_path / "a.css"

    assert "green" not in email(f'<link rel="stylesheet" href="{css}"><style>@import "{css}";</style><p>a').html
    with pytest.raises(RenderError, match="not valid MJML"):
        email(MJML % ("", f'<mj-include path="{tmp_path}/a.mjml" />'))


@pytest.mark.parametrize(
    "page",
    [
        "<style>p { margin: 0 }</style>%s<p>a</p>",
        '<mjml><mj-head><mj-style inline="inline">p { margin: 0 }</mj-style></mj-head>'
        "<mj-body><mj-raw>%s<p>a</p></mj-raw></mj-body></mjml>",
    ],
)
def test_finishing_follows_no_link(page, tmp_path):
    (tmp_path / "a.css").write_text("p { color: green }")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for href in (tmp_path / "a.css", f"http://127.0.0.1:{server.getsockname()[1]}/a.css"):
            html = email(page % f'<link rel="stylesheet" href="{href}" />').html

            assert '<p style="margin: 0;">' in html
        with pytest.raises(BlockingIOError):
            server.accept()


def test_css_that_would_be_copied_without_end_stays_in_its_tag():
    html = "<style>p { color: " + "x" * 100_000 + " }</style>" + "<p>a</p>" * 1000

    assert email(html).html == html


def test_literal_content_is_never_rendered():
    content = literal("email", Content(subject="{{ a }}\r\nb", text="{% if %}", html="<p>{{ a }}</p>"))

    assert content == Content(subject="{{ a }} b", text="{% if %}", html="<p>{{ a }}</p>")


def test_literal_html_loses_scripts_and_keeps_its_layout():
    table = '<table cellpadding="0"><tbody><tr><td style="color: red">%s</td></tr></tbody></table>'

    content = sent(table % '<script>x()</script><a href="javascript:x()" onclick="x()">Hi</a><img src="cid:logo">')

    assert (content.html, content.text) == (table % '<a>Hi</a><img src="cid:logo">', "Hi")


def test_literal_html_keeps_the_rules_of_its_style_tag():
    assert sent("<style>p { color: red }</style><p>Hi</p>").html == '<p style="color: red;">Hi</p>'


PIECES = [
    "<p>",
    "</p>",
    "<table>",
    "<td>",
    "<a href='/a'>",
    "</a>",
    "<b>",
    "<pre>\n\n",
    "<svg>",
    "<form>",
    "&amp;",
    "<",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, "<style>b{color:red}</style>", "\n", "x"]), max_size=12))
def test_literal_is_idempotent(pieces):
    once = sent("Hi" + "".join(pieces))

    assert literal("email", once) == once


@pytest.mark.parametrize(
    ("channel", "content", "cause"),
    [
        ("email", Content(text="a"), "`content.email` has no `subject`"),
        ("email", Content(subject="a", html="<script>x()</script>"), "has no `text` or `html`"),
        ("sms", Content(text="a", html="b"), "`content.sms.html` is not a field of sms"),
        ("sms", Content(text="a" * 1_000_001), "Shorten it to 1,000,000"),
        ("email", Content(subject="a", html="<div>" * 5000), "nested too deeply"),
        (
            "email",
            Content(subject="a", html=f"<p><b title='{'x' * 99_999}'>" + "<p>a" * 999),
            "nested too deeply",
        ),
        ("email", Content(subject="a", html="<br>" * 40_001), "over 40,000 tags"),
    ],
)
def test_bad_literal_content_is_refused(channel, content, cause):
    with pytest.raises(RenderError, match=cause):
        literal(channel, content)
