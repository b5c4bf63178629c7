"""The text part of an email that was written only as HTML."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from tidings.rendering.tokens import VOID, Token, decode, tokens

_PARAGRAPHS = frozenset({"blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "ol", "p", "pre", "table", "ul"})
_LINES = frozenset({
    "address", "article", "aside", "caption", "center", "dd", "div", "dt", "figcaption", "figure", "footer", "header",
    "li", "main", "nav", "section", "summary", "tr",
})  # fmt: skip
_GAPS = dict.fromkeys(_PARAGRAPHS, "\n\n") | dict.fromkeys(_LINES, "\n") | {"td": " ", "th": " "}
_END_IS_OPTIONAL = frozenset({"dd", "dt", "li", "p", "td", "th", "tr"})
_CONTAINERS = frozenset({"dl", "ol", "table", "ul"})

# Neither `font-size: 0` nor `mso-hide` is here: layouts put both around text that most readers see.
_HIDING = re.compile(
    r"(?:^|;)(?:display:none|visibility:hidden|(?:max-height|opacity):0(?:\.0+)?[a-z%]*)(?:!important)?(?:;|$)"
)
_NO_ROOM = re.compile(r"(?:^|;)(?:height|width|max-width):0[a-z%]*(?:!important)?(?:;|$)")


def link_text(label: str, href: str) -> str:
    """How a link is printed. Both come decoded, with no white space at either end."""
    if not href or href.startswith("#") or label in (href, href.removeprefix("mailto:")):
        return label
    return f"{label} ({href})" if label else href


def text_of(html: str, print_link: Callable[[str, str], str] = link_text) -> str:
    writer = _Writer(print_link)
    stream = tokens(html)
    for token in stream:
        shown: Token | None = token
        while shown and shown.kind == "start" and _is_hidden(shown):
            shown = _skip(shown, stream)
        if shown:
            writer.take(shown)
    return writer.finish()


def _is_hidden(tag: Token) -> bool:
    if tag.name == "template":
        return True
    written = tag.inside.lower()
    # Reading the attributes of every tag would take longer than all the rest.
    if not ("none" in written or "hidden" in written or "max-height" in written or "opacity" in written):
        return False
    attributes = tag.attributes()
    style = "".join(attributes.get("style", "").lower().split())
    is_clipped = "overflow:hidden" in style and _NO_ROOM.search(style)
    return bool("hidden" in attributes or _HIDING.search(style) or is_clipped)


def _skip(hidden: Token, stream: Iterator[Token]) -> Token | None:
    """Reads past an element. Where its end tag is left out, returns the tag that ends it instead."""
    if hidden.name in VOID:
        return None
    opened: Counter[str] = Counter()
    for token in stream:
        if token.kind == "start":
            is_sibling = token.name == hidden.name and not any(opened[name] for name in _CONTAINERS)
            if is_sibling and token.name in _END_IS_OPTIONAL:
                return token
            opened[token.name] += 1
        elif token.kind == "end":
            if opened[token.name]:
                opened[token.name] -= 1
            elif token.name == hidden.name:
                return None
            elif token.name in _GAPS and token.name != "p":  # A stray </p> closes nothing.
                return token
    return None


class _Writer:
    def __init__(self, print_link: Callable[[str, str], str]) -> None:
        self._print_link = print_link
        self._parts: list[str] = []  # In pairs: what leads up to a text, and the text.
        self._gap = ""  # White space that is owed, and is written only if more text follows.
        self._marker = ""  # The bullet or number that is owed.
        self._lists: list[int | None] = []  # The last number of each open list; None for bullets.
        self._link: tuple[str, int] | None = None  # Its URL, and where in `_parts` its label starts.
        self._follows_link = False
        self._preformatted = False

    def take(self, token: Token) -> None:
        if token.kind == "text":
            self._text(decode(token.text))
        elif token.kind == "start":
            self._separate(_GAPS.get(token.name, ""))
            self._open(token)
        elif token.kind == "end":
            self._close(token.name)
            self._separate(_GAPS.get(token.name, ""))

    def finish(self) -> str:
        self._close_link()
        return "".join(self._parts)

    def _text(self, text: str) -> None:
        if self._preformatted:
            self._write(text)
            return
        if text[:1].isspace():
            self._gap = self._gap or " "
        if words := text.split():
            self._write(" ".join(words))
            self._gap = " " if text[-1].isspace() else ""

    def _open(self, tag: Token) -> None:
        if tag.name == "br":
            self._gap = "\n\n" if "\n" in self._gap else "\n"
        elif tag.name == "a":
            self._close_link()
            if self._follows_link:  # Links with no words between them are a menu.
                self._separate("\n")
            self._link = (tag.attributes().get("href", "").strip(), len(self._parts))
        elif tag.name == "img":
            self._text(tag.attributes().get("alt", ""))
        elif tag.name in ("ol", "ul"):
            self._lists.append(0 if tag.name == "ol" else None)
        elif tag.name == "li":
            self._marker = self._next_marker()
        elif tag.name == "pre":
            self._preformatted = True

    def _close(self, name: str) -> None:
        if name == "a":
            self._close_link()
        elif name in ("ol", "ul") and self._lists:
            self._lists.pop()
        elif name == "pre":
            self._preformatted = False
        elif name == "li":
            self._marker = ""

    def _next_marker(self) -> str:
        if not self._lists or (last := self._lists[-1]) is None:
            return "- "
        self._lists[-1] = last + 1
        return f"{last + 1}. "

    def _close_link(self) -> None:
        if self._link is None:
            return
        (href, start), self._link = self._link, None
        if len(self._parts) > start:
            self._parts[start + 1 :] = [self._print_link("".join(self._parts[start + 1 :]).strip(), href)]
        elif address := self._print_link("", href):
            self._text(" ")
            self._write(address)
            self._text(" ")
        self._follows_link = len(self._parts) > start

    def _separate(self, gap: str) -> None:
        if gap and (not self._gap or gap.count("\n") > self._gap.count("\n")):
            self._gap = gap

    def _write(self, text: str) -> None:
        self._parts += ((self._gap if self._parts else "") + self._marker, text)
        self._gap = self._marker = ""
        self._follows_link = False
