"""Finishes HTML for mail programs: MJML, inlined CSS and sanitising. None of it reads a file or a URL."""

import re
from collections import defaultdict

import css_inline
import mrml
import nh3

from tidings.rendering.errors import RenderError
from tidings.rendering.fields import MAX_BODY, check_length

MAX_HTML_TAGS = 40_000

_MAX_COPIED = 50_000_000
_MAX_NESTING = 4_000_000

_MJML = re.compile(r"\s*(?>(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*)*)<mjml", re.DOTALL)
_STYLE = re.compile(r"<style.*?(?:</style|\Z)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(r"<(/?)([A-Za-z][^\s/<>]*)[^<>]*")
_SELF_CLOSING = frozenset({"br", "col", "hr", "img", "li", "link", "meta", "p", "td", "th", "tr"})
_COPIED = frozenset({"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"})

# Rules that cannot be inlined (@media, :hover) stay behind in their <style>.
_INLINER = css_inline.CSSInliner(load_remote_stylesheets=False, keep_link_tags=True, keep_style_tags=True)
_LAYOUT = {
    "align",
    "background",
    "bgcolor",
    "border",
    "cellpadding",
    "cellspacing",
    "height",
    "valign",
    "width",
}
_SANITISER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS | {"font", "tfoot"},
    clean_content_tags={"script", "style", "title"},
    attributes=nh3.ALLOWED_ATTRIBUTES
    | {"*": _LAYOUT | {"dir", "lang", "role", "style", "title"}, "font": {"color", "face", "size"}},
    url_schemes={"cid", "http", "https", "mailto", "sms", "tel"},
    link_rel=None,
)


def is_mjml(html: str) -> bool:
    return _MJML.match(html) is not None


def finish_html(html: str, where: str) -> str:
    if is_mjml(html):
        html = _from_mjml(html, where)
    elif _STYLE.search(html):
        html = _inline_css(html, where)
    check_length(html, MAX_BODY, where)
    return html


def sanitise(html: str, where: str) -> str:
    html = finish_html(html, where)  # First, so that the rules of a <style> outlive it.
    # Badly nested tags can move again when they are read again, so clean until they rest.
    for _ in range(5):
        _check_nesting(html, where)
        html, before = _SANITISER.clean(html), html
        check_length(html, MAX_BODY, where)
        if html == before:
            return html
    raise RenderError(f"{where} has tags that are nested wrongly. Close each one, innermost first.")


def _from_mjml(source: str, where: str) -> str:
    # What the head sets may be copied to every element.
    if source.rfind("</mj-head") * source.count("<") > _MAX_COPIED:
        raise RenderError(f"{where} has too large an <mj-head> for so many elements. Shorten either.")
    _check_nesting(source, where)
    try:
        return mrml.to_html(source.strip()).content
    except OSError as error:
        raise RenderError(f"{where} is not valid MJML: {error}. Correct it.") from None


def _inline_css(html: str, where: str) -> str:
    # Every rule may be copied to every element. Past the bound, the <style> still works in most programs.
    if sum(map(len, _STYLE.findall(html))) * html.count("<") > _MAX_COPIED:
        return html
    _check_nesting(html, where)
    try:
        return _INLINER.inline(html)
    except css_inline.InlineError as error:
        raise RenderError(f"{where} has CSS that cannot be read: {error}. Correct it.") from None


def _check_nesting(html: str, where: str) -> None:
    """At each tag, an HTML parser looks through the open ones, and may copy those that were left open."""
    if html.count("<") > MAX_HTML_TAGS:
        raise RenderError(f"{where} has over {MAX_HTML_TAGS:,} tags. Shorten it.")
    opened: dict[str, list[int]] = defaultdict(list)
    size = work = 0
    for tag in _TAG.finditer(html):
        name = tag[2].lower()
        if tag[1]:
            size -= opened[name].pop() if opened[name] else 0
        elif name not in _SELF_CLOSING:
            opened[name].append(len(tag[0]) if name in _COPIED else 1)
            size += opened[name][-1]
        work += size
    if work > _MAX_NESTING:
        raise RenderError(f"{where} is nested too deeply. Close the tags that it leaves open.")
