"""Which printed values can be taken out of a page while it is finished, and put back with the same result."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from tidings.rendering.tokens import Token, tokens

# What finishing may write in another way: Jinja's five escapes, and the spaces inside amounts and times.
SPECIALS = ("&amp;", "&lt;", "&gt;", "&#34;", "&#39;", "\xa0", "\u202f")

_WORD = r"(?:[^\s\0-\x1f\x7f-\x9f<>&\"'\ufeff]++|&(?:amp|lt|gt|#34|#39);)++"
_PLAIN = re.compile(rf"{_WORD}(?:[ \xa0\u202f]{_WORD})*+")
_ATTRIBUTES = frozenset({"alt", "aria-label", "href", "src", "title"})
_SELECTED = re.compile(r"\[\s*([\w-]+)")  # By a CSS rule, as in a[href^="tel:"].
_HOLDS_CSS = frozenset({"mj-style", "mj-html-attribute"})
_OPEN_REFERENCE = re.compile(r"&[#\w]*\Z")

Span = tuple[int, int]


def is_plain(value: str) -> bool:
    """Escaped words with single spaces between them."""
    return _PLAIN.fullmatch(value) is not None


def safe_places(page: str, spans: Sequence[Span]) -> list[bool]:
    """For each span, whether any plain value would be only words there."""
    safe = list(_safe_spans(page))
    starts = [start for start, _ in safe]

    def is_safe(start: int, end: int) -> bool:
        is_inside = (index := bisect_right(starts, start)) and end <= safe[index - 1][1]
        return bool(is_inside) and not _OPEN_REFERENCE.search(page, max(0, start - 40), start)

    return [is_safe(*span) for span in spans]


def _safe_spans(page: str) -> Iterator[Span]:
    attributes = _ATTRIBUTES - {name.lower() for name in _SELECTED.findall(page)}
    in_css = False
    for token in tokens(page):
        if token.name in _HOLDS_CSS:
            in_css = token.kind == "start" and not token.closes_itself
        elif in_css:
            continue
        elif token.kind == "text" or token.name == "title":
            start = token.start if token.kind == "text" else token.text_start
            yield start, start + len(token.text)
        elif token.kind == "comment":
            yield from _in_comment(token)
        elif token.kind == "start":
            yield from _in_attributes(token, attributes)


def _in_comment(comment: Token) -> Iterator[Span]:
    """Outlook's buttons are in comments. A value that ends in `--` must not meet what would close one."""
    for run in re.finditer(r"[^-!>]+(?=[^-!>])", comment.text):
        yield comment.text_start + run.start(), comment.text_start + run.end()


def _in_attributes(tag: Token, names: frozenset[str]) -> Iterator[Span]:
    offset = tag.start + len(f"<{tag.name}")
    for attribute in tag.written_attributes():
        quotes = 2 if attribute[2] else 3
        if attribute[1].lower() in names and attribute[quotes]:
            yield offset + attribute.start(quotes), offset + attribute.end(quotes)
