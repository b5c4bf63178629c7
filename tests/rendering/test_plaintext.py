import pytest

from tests.rendering.support import email


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<title>T</title><h1>Hi</h1>\n <p>One\n two<br>three</p>", "Hi\n\nOne two\nthree"),
        ('<a href="https://example.com/a?b=1&amp;c">Track <b>it</b></a>.', "Track it (https://example.com/a?b=1&c)."),
        ('<a href="/a?b=1&copy=2" title="a > b">Go', "Go (/a?b=1&copy=2)"),
        ('<a href="https://example.com">https://example.com</a>', "https://example.com"),
        ('<a href="https://example.com"><img alt="Shop"></a>', "Shop (https://example.com)"),
        ('See<a href="https://example.com"><img></a>now', "See https://example.com now"),
        ('<ul><li><a href="mailto:a@example.com">a@example.com</a></ul>', "- a@example.com"),
        ("<ul><li>a<li>b</ul><ol><li>c<li>d</ol>", "- a\n- b\n\n1. c\n2. d"),
        ("<table><tr><td>Tea</td><td>3</td></tr><tr><td>Cake</td><td>4</td></tr></table>", "Tea 3\nCake 4"),
        ('<div style="display: none"><div>a</div>b</div><![odd]>Q&A', "Q&A"),
        ("<pre>a\n  b</pre>", "a\n  b"),
        ("<!--[if mso]><p>a</p><![endif]--><!--[if !mso]><!-->b<!--<![endif]-->", "b"),
        ("1 < 2 &euro; &#8364; &#x20AC; <b unfinished", "1 < 2 € € €"),
    ],
)
def test_text_is_derived_from_html(html, text):
    assert email(html).text == text


@pytest.mark.parametrize(
    "preheader",
    [
        '<div style="max-height:0">Peek</div>',
        '<div style="font-size: 1px; MAX-HEIGHT: 0px !important; overflow: hidden">Peek&zwnj;&nbsp;</div>',
        '<span style="opacity:0">Peek</span>',
        "<span style='visibility: hidden'>Peek</span>",
        '<div style="height:0;overflow:hidden">Peek</div>',
        "<div hidden>Peek</div>",
        '<style>.peek { max-height: 0 }</style><div class="peek">Peek</div>',
        "<p hidden>Peek<p hidden>Peek",
        "<table><tr><td hidden><table><tr><td>Peek<td>Peek</table></table>",
    ],
)
def test_a_hidden_preheader_is_left_out(preheader):
    assert email(preheader + "<p>Hello</p>").text == "Hello"


@pytest.mark.parametrize(
    "attributes",
    [
        'style="font-size:0;line-height:0;overflow:hidden"',
        'style="mso-hide:all;text-decoration:none"',
        'style="opacity:0.8;max-height:0.5in"',
        'title="hidden; display:none" aria-hidden="true"',
    ],
)
def test_what_only_looks_hidden_stays(attributes):
    assert email(f"<div {attributes}>Hello</div>").text == "Hello"


@pytest.mark.parametrize(
    ("between", "gap"), [("", "\n"), ("\n  ", "\n"), ("&nbsp;", "\n"), ("</td><td>", "\n"), (" or ", " or ")]
)
def test_each_link_of_a_menu_has_a_line(between, gap):
    html = f'<table><tr><td><a href="/shop">Shop</a>{between}<a href="/help">Help</a></table>'

    assert email(html).text == f"Shop (/shop){gap}Help (/help)"
