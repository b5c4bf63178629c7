"""Splits HTML into tags, comments and text, where a browser would.

Mail is edited token by token, never through a tree. A tree is written back with another doctype and other escapes, and
cannot hold what Outlook's conditional comments do: half of a table in one comment, and the other half in the next.
`html.parser` is several times slower, takes quadratic time over some input, and differs between releases of Python.
"""

import html
import re
from collections.abc import Iterator
from html.entities import html5
from typing import Literal

from msgspec import Struct

VOID = frozenset({"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"})

# Whatever starts to match does match, if need be up to the end, so that no part of the input is searched twice.
_MARKUP = re.compile(
    r"""<(?: (?P<slash>/?) (?P<name>[A-Za-z][^\s/>]*+)
             (?P<inside>(?: [^>=]++ | =\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+) )*+) (?P<finished>>?)
           | !-- (?: -?> | (?P<comment>.*?) (?:--!?>|\Z) )
           | [!?/] [^>]*+ >? )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""", re.ASCII)
_END_OF_RAW_TEXT = {
    name: re.compile(rf"</{name}(?=[\s/>])[^>]*+>?|\Z", re.IGNORECASE | re.ASCII)
    for name in ("iframe", "noembed", "noframes", "script", "style", "textarea", "title", "xmp")
}
_REFERENCE = re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9A-Fa-f]{1,32};?|([A-Za-z0-9]++(?:;|(?!=))))")


class Token(Struct, gc=False):
    """A `raw` token is a whole element that holds no tags, such as <style>. A `declaration` is <!…> or <?…>."""

    kind: Literal["text", "start", "end", "raw", "comment", "declaration"]
    start: int
    end: int
    name: str = ""  # In lower case.
    inside: str = ""  # What follows the name in a tag, as written.
    text: str = ""  # As written. Of a comment or a raw element, its content.

    @property
    def text_start(self) -> int:
        """Where the content of a comment or a raw element starts."""
        return self.start + len("<!--" if self.kind == "comment" else f"<{self.name}{self.inside}>")

    @property
    def closes_itself(self) -> bool:
        """Whether it ends in />, where the slash is not the end of a value without quotes."""
        return self.inside.endswith("/") and all(each.end() < len(self.inside) for each in self.written_attributes())

    def written_attributes(self) -> Iterator[re.Match[str]]:
        return _ATTRIBUTE.finditer(self.inside)

    def attributes(self) -> dict[str, str]:
        """Decoded values by lower-case name. Of two with one name, the first counts."""
        return {
            name.lower(): decode(double or single or bare)
            for name, double, single, bare in reversed(_ATTRIBUTE.findall(self.inside))
        }


def tokens(source: str, start: int = 0, end: int | None = None) -> Iterator[Token]:
    """A tag that the source leaves unfinished is dropped."""
    end = len(source) if end is None else end
    while found := _MARKUP.search(source, start, end):
        at, after = found.span()
        if at > start:
            yield Token("text", start, at, "", "", source[start:at])
        slash, name, inside, finished, comment = found.groups()
        if name is None and source.startswith("<!--", at):
            yield Token("comment", at, after, text=comment or "")
        elif name is None:
            yield Token("declaration", at, after, text=found[0])
        elif not finished:
            return
        elif (name := name.lower()) == "title" and inside.strip() == "/":  # As icons have it. In SVG it is closed.
            yield Token("raw", at, after, name)
        elif name in _END_OF_RAW_TEXT and not slash:
            closing = _END_OF_RAW_TEXT[name].search(source, after, end)
            assert closing
            yield Token("raw", at, closing.end(), name, inside, source[after : closing.start()])
            after = closing.end()
        else:
            yield Token("end" if slash else "start", at, after, name, inside)
        start = after
    if start < end:
        yield Token("text", start, end, text=source[start:end])


def value_of(attribute: re.Match[str]) -> str:
    """The value of one of `written_attributes`, without its quotes and not decoded."""
    return attribute[2] or attribute[3] or attribute[4] or ""


def decode(text: str) -> str:
    """Unlike `html.unescape`, it leaves the `&copy=1` of a URL alone, as a browser does in an attribute."""
    return _REFERENCE.sub(_character, text) if "&" in text else text


def quoted(value: str) -> str:
    """A decoded value, as it is written after an attribute's `=`."""
    return '"' + html.escape(value, quote=False).replace('"', "&quot;") + '"'


def _character(reference: re.Match[str]) -> str:
    return html5.get(reference[1], reference[0]) if reference[1] else html.unescape(reference[0])
