"""The text part of an email that was written only as HTML."""

import re
from html.parser import HTMLParser

_UNSEEN = frozenset({"script", "style", "template", "title"})
_PARAGRAPHS = frozenset({"blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "ol", "p", "pre", "table", "ul"})
_LINES = frozenset({"article", "center", "dd", "div", "dt", "footer", "header", "li", "section", "tr"})
_VOID = frozenset({"area", "base", "br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"})
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)


def text_of(html: str) -> str:
    reader = _Reader()
    # The parser raises at an unknown `<![`. And `close` takes quadratic time over an unfinished tag, so a
    # last tag flushes the text instead.
    reader.feed(html.replace("<![", "<!") + "<p>")
    return "".join(reader.parts)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._gap = ""  # White space that is owed, and is written only if more text follows.
        self._hidden: list[str] = []  # The tag that hides, once for each level of it that is open.
        self._lists: list[int | None] = []  # The last number of each open list; None for bullets.
        self._link: tuple[str, int] | None = None  # Its URL, and where in `parts` its label starts.
        self._marker = ""
        self._preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if self._hidden:
            if tag == self._hidden[0]:
                self._hidden.append(tag)
        elif tag in _UNSEEN or _HIDDEN.search(attributes.get("style", "")):
            if tag not in _VOID:
                self._hidden.append(tag)
        else:
            self._separate(tag)
            self._open(tag, attributes)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden:
            if tag == self._hidden[0]:
                self._hidden.pop()
            return
        if tag == "a":
            self._close_link()
        elif tag in ("ol", "ul") and self._lists:
            self._lists.pop()
        elif tag == "pre":
            self._preformatted = False
        elif tag == "li":
            self._marker = ""
        self._separate(tag)

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        if self._preformatted:
            self._write(data)
            return
        if data[:1].isspace():
            self._gap = self._gap or " "
        if words := data.split():
            self._write(" ".join(words))
            self._gap = " " if data[-1].isspace() else ""

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "br":
            self._gap = "\n\n" if "\n" in self._gap else "\n"
        elif tag == "a":
            self._close_link()
            self._link = (attributes.get("href", "").strip(), len(self.parts))
        elif tag == "img":
            self.handle_data(attributes.get("alt", ""))
        elif tag in ("ol", "ul"):
            self._lists.append(0 if tag == "ol" else None)
        elif tag == "li":
            self._marker = self._next_marker()
        elif tag == "pre":
            self._preformatted = True

    def _next_marker(self) -> str:
        if not self._lists or (last := self._lists[-1]) is None:
            return "- "
        self._lists[-1] = last + 1
        return f"{last + 1}. "

    def _close_link(self) -> None:
        if self._link is None:
            return
        (url, start), self._link = self._link, None
        label = "".join(self.parts[start:]).strip()
        if not url or url.startswith("#") or label in (url, url.removeprefix("mailto:")):
            return
        if label:
            self.parts.append(f" ({url})")
        else:
            self.handle_data(f" {url} ")

    def _separate(self, tag: str) -> None:
        if tag in _PARAGRAPHS:
            self._gap = "\n\n"
        elif tag in _LINES and "\n" not in self._gap:
            self._gap = "\n"
        elif tag in ("td", "th"):
            self._gap = self._gap or " "

    def _write(self, text: str) -> None:
        self.parts.append((self._gap if self.parts else "") + self._marker + text)
        self._gap = self._marker = ""
