"""Refuses HTML that would take a parser, ours or a mail program's, far longer than its size suggests."""

import re
from collections import defaultdict

from tidings.rendering.errors import RenderError

MAX_HTML_TAGS = 40_000
MAX_COPIED = 50_000_000  # Characters that may be copied to every element, times the number of tags.

_MAX_NESTING = 4_000_000

_TAG = re.compile(r"<(/?)([A-Za-z][^\s/<>]*)[^<>]*")
_SELF_CLOSING = frozenset({"br", "col", "hr", "img", "li", "link", "meta", "p", "td", "th", "tr"})
_COPIED = frozenset({"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"})


def check_nesting(html: str, where: str) -> None:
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
