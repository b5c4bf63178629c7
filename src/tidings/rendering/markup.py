"""Finishes HTML for mail programs: MJML, inlined CSS and sanitising. None of it reads a file or a URL."""

import re

import css_inline
import mrml
import nh3

from tidings.rendering.errors import RenderError
from tidings.rendering.fields import MAX_BODY, check_length

_MJML = re.compile(r"\s*(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*)*+<mjml", re.DOTALL)
_STYLE = re.compile(r"<style", re.IGNORECASE)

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
    # Finished first, so that the rules of a <style> outlive it.
    html = _SANITISER.clean(finish_html(html, where))
    check_length(html, MAX_BODY, where)
    return html


def _from_mjml(source: str, where: str) -> str:
    try:
        return mrml.to_html(source.strip()).content
    except OSError as error:
        raise RenderError(f"{where} is not valid MJML: {error}.") from None


def _inline_css(html: str, where: str) -> str:
    try:
        return _INLINER.inline(html)
    except css_inline.InlineError as error:
        raise RenderError(f"{where} has CSS that cannot be read: {error}. Correct it.") from None
