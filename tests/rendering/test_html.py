import socket

import pytest

from tests.rendering.support import email
from tidings.rendering import RenderError
from tidings.rendering.markup import finish_html

MJML = "<mjml>%s<mj-body><mj-section><mj-column>%s</mj-column></mj-section></mj-body></mjml>"
PAGE = '{%% extends "base" %%}{%% block body %%}%s{%% endblock %%}'
BLOCK = "{% block body %}{% endblock %}"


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


@pytest.mark.parametrize(
    ("element", "content"),
    [
        ("mj-text", "<b>Ada</b>\n<b>Lee</b>"),
        ("mj-text", "a<BR>b <ul><li>c<li>d</ul> <img border=0 src='a.png'> 1 < 2 & 3 <!-- a -- </mj-text> -->"),
        ("mj-button", "<b>Ada</b> <i>Lee</i>"),
        ("mj-table", "<tr><td nowrap>a<td>b"),
        ("mj-raw", "<!--[if mso]><table><tr><td><![endif]--><div class=open>"),
    ],
)
def test_html_inside_mjml_arrives_as_written(element, content):
    assert content in email(MJML % ("", f"<{element}>{content}</{element}>")).html


def test_mjml_may_start_with_a_byte_order_mark():
    source = MJML % ("", "<mj-text>Hi</mj-text>")

    assert email("\ufeff" + source).html == email(source).html


def test_mjml_need_not_be_xml():
    head = "<mj-head><!-- a --><mj-attributes><mj-text color=red></mj-text></mj-attributes></mj-head>"
    body = """<!-- a -- b --><mj-image src=a.png><mj-text font-family='"Old Style", serif'>Hi</mj-text>"""

    html = email(MJML % (head, body)).html

    assert '<img alt="" height="auto" src="a.png"' in html
    assert "font-family:'Old Style', serif;font-size:13px;line-height:1;text-align:left;color:red;" in html


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("<mj-text>Hi", "`<mj-text>` is never closed. Add </mj-text>"),
        ("<mj-txt>Hi</mj-txt>", "`<mj-txt>` is not supported, or not there. Did you mean `mj-text`"),
        ("<mj-social>", "`<mj-social>` is never closed"),
        ("</mj-group>", "`</mj-group>` closes nothing"),
        ("<mj-navbar><mj-text>Hi</mj-text></mj-navbar>", "`<mj-text>` is not supported, or not there"),
        ('<mj-include path="a" />', '`<mj-include path="a" />` reads no files here. Use a partial'),
    ],
)
def test_broken_mjml_is_refused_with_its_line(line, fault):
    with pytest.raises(RenderError, match=f"line 4, is not valid MJML: {fault}"):
        email(MJML % ("", f"\n<mj-text>Olá,\n世界</mj-text><mj-divider css-class='{'é' * 40}' />\n{line}\n"))


def test_inlining_changes_nothing_but_styles():
    page = (
        '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN"><html><style>a { color: red }</style>'
        "<![if !mso]><o:p/><![endif]><pre>\n\n&#39;</pre><A HREF='?a&amp;b&copy=1'%s>&nbsp;</A><br/>"
    )

    assert email(page % "").html == page % ' style="color: red;"'


@pytest.mark.parametrize(
    ("sheet", "own", "style"),
    [
        ("#a { top: 1px } p { top: 2px; left: 0 } .b { top: 3px }", "", "left: 0;top: 1px;"),
        ("p { color: red; margin: 0 }", "color:blue", "margin: 0;color:blue;"),
        ("p { color: red !important }", "color:blue", "color:blue;color: red;"),
        ("p { background: red; background: var(--a) }", "", "background: red;background: var(--a);"),
        (
            'p { font-family: "A B"; /* ; */ background: url(a;b&c) }',
            "",
            "font-family: 'A B';background: url(a;b&amp;c);",
        ),
        (
            "p { color: red } p:not(:hover), p::before, p:empty { top: 0 } @media print { p { left: 0 } }",
            "",
            "color: red;",
        ),
        ("p, p:hover { color: red }", "", "color: red;"),
    ],
)
def test_what_is_inlined(sheet, own, style):
    html = finish_html(f'<style>{sheet}</style><p id="a" class="b" style="{own}">Hi</p>', "html")

    assert f'<p id="a" class="b" style="{style}">' in html
    assert sheet in html


@pytest.mark.parametrize(
    "kept",
    [
        "<style>@media (prefers-color-scheme: dark) { p { color: #eee%s } }</style>",
        "<style>p:hover { color: #eee%s; top: 0 }</style>",
        '<style media="print">p { color: #eee%s }</style>',
        "<!--[if mso]><style>p { color: #eee%s }</style><![endif]-->",
    ],
)
def test_a_kept_rule_is_made_important_where_inlining_would_defeat_it(kept):
    html = email("<style>p { color: #111 }</style>" + kept % "" + "<p>Hi</p>").html

    assert kept % " !important" in html
    assert '<p style="color: #111;">' in html


@pytest.mark.parametrize("sheet", ["p { top: 0; &:hover { top: 1px } }", "@layer a { #a { top: 1px } } p { top: 0 }"])
def test_a_sheet_with_nesting_or_layers_is_left_to_the_mail_program(sheet):
    html = f"<style>{sheet}</style><p>Hi</p>"

    assert email(html).html == html


@pytest.mark.parametrize(("rules", "tags"), [(200, 11_000), (3_000, 200), (11_000, 1)])
def test_a_sheet_that_would_take_too_long_to_match_stays_in_its_tag(rules, tags):
    html = "<style>" + "*{top:0}" * rules + "</style>" + "<p>a" * tags

    assert email(html).html == html


def test_a_sheet_is_inlined_afresh_for_each_mail():
    page = "<style>p { top: 0 } p:hover { top: 1px }</style><p%s>Hi"

    marks = ["!important" in email(page % own).html for own in ("", ' style="top:2px"', "")]

    assert marks == [True, False, True]


@pytest.mark.parametrize("value", ["tel:1", "&lt;b&gt; &amp; &#34;&#39;", "a\\b\u200b\xa0", "[if mso]", " "])
@pytest.mark.parametrize(
    "page",
    [
        '<style>a { top: 0 } a[href^="tel"], a:empty { top: 1px }</style><!--@--><title>@</title>'
        '<a href="@" title="@">@</a><img src="@" alt="@">',
        MJML
        % (
            '<mj-head><mj-title>@</mj-title><mj-style inline="inline">a { top: 0 }</mj-style></mj-head>',
            '<!--@--><mj-button href="@">@</mj-button><mj-image src="@" alt="@" title="@" />',
        ),
    ],
)
def test_finishing_does_not_depend_on_what_a_value_says(page, value):
    assert finish_html(page.replace("@", value), "html") == finish_html(page.replace("@", "VALUE"), "html").replace(
        "VALUE", value
    )
