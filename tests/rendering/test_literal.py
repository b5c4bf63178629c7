import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rendering.support import email
from tidings.model.templates import Content
from tidings.rendering import RenderError, literal


def sent(html, removed=None):
    return literal("email", Content(subject="Hi", html=html), removed)


def test_literal_content_is_never_rendered():
    content = literal("email", Content(subject="{{ a }}\r\nb", text="{% if %}", html="<p>{{ a }}</p>"))

    assert content == Content(subject="{{ a }} b", text="{% if %}", html="<p>{{ a }}</p>")


def test_literal_html_loses_scripts_and_keeps_its_layout():
    table = '<table cellpadding="0"><tbody><tr><td style="color: red">%s</td></tr></tbody></table>'

    content = sent(table % '<script>x()</script><a href="javascript:x()" onclick="x()">Hi</a><img src="cid:logo">')

    assert (content.html, content.text) == (table % '<a>Hi</a><img src="cid:logo">', "Hi")


def test_literal_html_keeps_the_rules_of_its_style_tag():
    html = "<style>p { color: red } p:hover { top: 1px }</style><p>Hi</p>"

    assert sent(html).html == email(html).html
    assert '<p style="color: red;">' in sent(html).html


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


@pytest.mark.parametrize(
    "html",
    [
        '<!DOCTYPE html><html dir="rtl" style="color:red"><body style="margin:0" class="a" id="b">Hi</body></html>',
        '<meta name="color-scheme" content="light dark"><link rel="stylesheet" href="https://example.com/a.css">',
        '<!--[if gte mso 9]><table><tr><td><v:fill type="tile" src="a.png" /><![endif]-->',
        "<!--[if mso]><xml><o:OfficeDocumentSettings><o:AllowPNG /></o:OfficeDocumentSettings></xml><![endif]-->",
        "<!--[if !mso]><!--><p>a</p><!--<![endif]--><!--[if !mso]><!-- --><![if !vml]>b<![endif]><!-- A note. -->",
        "<html><style>v\\:* { behavior: url(#default#VML) } a > b { scroll-behavior: auto }</style></html>",
        '<a href="myapp://verify?a=1&amp;b=2" target="_blank">a</a><a href="https://example.com/?q=javascript:">b</a>',
        '<img src="data:image/png;base64,AAAA" alt="JavaScript: a guide" title="Data: none">',
        '<td nowrap background="data:image/gif;base64,AAAA" style="background:url(data:image/png;base64,AAAA)">',
        '<label><input type="checkbox" checked> Menu</label><svg viewBox="0 0 1 1"><path d="M0 0" /></svg>',
        '<!--[if mso]><v:rect><v:stroke on="f" /><v:shadow on="t" /></v:rect><![endif]-->',
        '<svg><image href="data:image/png;base64,AAAA" /><image xlink:href="data:image/png;base64,AAAA" /></svg>',
        "<html><style>.mocha:hover { --mocha: #321; --dark-mocha: #210 } #javascript:hover { top: 0 }</style></html>",
    ],
)
def test_what_cannot_run_is_kept(html):
    removed = {}

    assert (sent(html, removed).html, removed) == (html, {})


def test_an_icon_with_an_empty_title_leaves_the_rest_of_the_mail_alone():
    html = '<svg><title/><path d="M0 0" /></svg><p>Hi</p>'

    assert sent(html).html == '<svg><title></title><path d="M0 0" /></svg><p>Hi</p>'
    assert sent(html).text == email(html).text == "Hi"


def test_the_sheet_of_an_icon_keeps_its_first_rule():
    html = sent("<svg><style><![CDATA[.a{fill:red}]]></style></svg>Hi").html

    assert "<style>.a{fill:red}</style>" in html


ACTIVE = [
    ("<script>x()</script>", "", "`<script>`"),
    ("<img src=a OnError=x()>", '<img src="a">', "event handlers"),
    ('<a href=" JaVa&#x53;cri&Tab;pt&colon;x()">', "<a>", "`javascript:` addresses"),
    ('<v:rect href="vbscript:x()">', "<v:rect>", "`vbscript:` addresses"),
    ('<img srcset="a.png 1x, javascript:x() 2x">', "<img>", "`javascript:` addresses"),
    ('<a href="data:image/svg+xml,a">', "<a>", "`data:` addresses"),
    ('<img src="data:text/html,a">', "<img>", "`data:` addresses"),
    ('<form action="/a"><input type="radio"><button>Go</button></form>', "Go", "`<form>`"),
    ('<input type="password">', "", "`<input>`"),
    ('<input type="chec\u212abox">', "", "`<input>`"),  # With the Kelvin sign, it is a text field.
    ('<svg><use href="data:image/svg+xml,a" /></svg>', "<svg><use /></svg>", "`data:` addresses"),
    ('<button formaction="/a">', "<button>", "the attribute `formaction`"),
    ('<iframe srcdoc="a"></iframe>', "", "`<iframe>`"),
    ('<object data="a"><embed src="a"></object>', "", "`<object>`"),
    ('<meta http-equiv="Refresh" content="0;url=/a">', "", "`<meta http-equiv>`"),
    ('<link rel="import" href="/a">', "", "`<link>`"),
    ('<svg><set attributeName="href" to="javascript:x()" /></svg>', "<svg></svg>", "`<set>`"),
    ("<o:script><ada@example.com>", "", "tags that HTML does not have"),
    ('<i style="top:0;width:e\\78 pres/**/sion(x());left:0">', '<i style="top:0;left:0">', "script in CSS"),
    ('<i style="width:ｅxpression(x())">', '<i style="">', "script in CSS"),
    ("""<i style="a:'/*';width:expre/**/ssion(x())">""", """<i style="a:'/*';">""", "script in CSS"),
    ('<i style="top:0;background:url(file://host/a.png)">', '<i style="top:0;">', "script in CSS"),
    ("<style>@import 'file:///a.css';q{top:0}</style>", "<style>q{top:0}</style>", "script in CSS"),
    ('<i style="behavior:url(a.htc)">', '<i style="">', "script in CSS"),
    ("<style>q{background:url('java\\73 cript:x()');top:0}</style>", "<style>q{top:0}</style>", "script in CSS"),
    ('<style>@import "data:text/css,a";q{top:0}</style>', "<style>q{top:0}</style>", "script in CSS"),
]


@pytest.mark.parametrize("page", ["<body>%s", "<body><!--[if mso]>%s<![endif]-->", "<body><!-- %s -->"])
@pytest.mark.parametrize(("html", "left", "name"), ACTIVE)
def test_what_could_run_or_submit_is_removed_and_named(page, html, left, name):
    removed = {}

    assert sent(page % html, removed).html == page % left
    assert removed["email"][0] == name


FIND_ACTIVE = """pages => pages.filter(page => [page, page.replaceAll(/<!--|-->/g, "")].some(html => {
    const holder = document.createElement("template");
    holder.innerHTML = html;
    const roots = [holder.content, new DOMParser().parseFromString(html, "text/html")];
    return roots.flatMap(root => [...root.querySelectorAll("*")]).some(element =>
        element.matches("script, form, iframe, object, embed, set, meta[http-equiv], [formaction]")
        || element.type == "password" && element.localName == "input"
        || [...element.attributes].some(({name, value}) => name.startsWith("on")
            || name == "href" && URL.parse(value)?.protocol == "javascript:"));
}))"""
CONTEXTS = [
    *("<svg>", "<math><mtext>", "<table>", "<select>", "<noscript>", "</noscript>", "<template>", "<![CDATA[", "]]>"),
    *("<style>", "</style>", "<title>", "</title>", "<textarea>", "<xmp>", "<!--", "-->", "--!>", "<!--[if mso]>"),
    *("<![endif]", '<p title="', "<p title='", '">', "<", ">", "--", "<scr", "ipt>", "/", "=", "\x00"),
]


async def test_a_browser_finds_nothing_active_however_the_tags_are_mixed(browser):
    chance = random.Random(1)
    pieces = CONTEXTS * 2 + [html for html, _, _ in ACTIVE]
    pages = ["Hi" + "".join(chance.choices(pieces, k=8)) for _ in range(600)]
    tab = await browser.open("about:blank")

    assert len(await tab.evaluate(FIND_ACTIVE, pages)) > 200
    assert await tab.evaluate(FIND_ACTIVE, [sent(page).html for page in pages]) == []
