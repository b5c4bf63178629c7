"""Finishes HTML for mail programs. No step reads a file or a URL.

The result depends on nothing but the HTML. Text, comments and the values of `href`, `src`, `alt` and `title` pass
through as they were written, and what they say changes nothing around them.
"""

from tidings.rendering.fields import MAX_BODY, check_length
from tidings.rendering.inlining import inline_css
from tidings.rendering.mjml import from_mjml, is_mjml

__all__ = ["finish_html", "is_mjml"]


def finish_html(html: str, where: str) -> str:
    html = from_mjml(html, where) if is_mjml(html) else inline_css(html, where)
    check_length(html, MAX_BODY, where)
    return html
