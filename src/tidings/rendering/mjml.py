"""Compiles MJML, reading it as the npm package `mjml` does.

mrml lays the mail out, but reads its input as XML: it refuses ordinary HTML, and drops the space between two tags. So
it is given only the MJML elements, written strictly, with a placeholder for each piece of content. The content is put
into its output as it was written.
"""

import re
from bisect import bisect
from hashlib import blake2b
from itertools import accumulate

import mrml

from tidings.model.problems import suggest
from tidings.rendering.errors import RenderError
from tidings.rendering.inlining import inline_css
from tidings.rendering.nesting import MAX_COPIED, check_nesting
from tidings.rendering.tokens import VOID, Token, tokens, value_of

# The elements whose content is HTML or text. MJML calls them ending tags.
_ENDING = frozenset({
    "mj-accordion-text", "mj-accordion-title", "mj-button", "mj-navbar-link", "mj-preview", "mj-raw",
    "mj-social-element", "mj-style", "mj-table", "mj-text", "mj-title",
})  # fmt: skip
_EMPTY = VOID | {"mj-all", "mj-breakpoint", "mj-carousel-image", "mj-divider", "mj-font", "mj-image", "mj-spacer"}
# A comment or a text is copied to the mail from these, and from HTML. Anywhere else it is dropped.
_LAYOUT = frozenset({"mj-body", "mj-column", "mj-group", "mj-hero", "mj-section", "mj-wrapper"})
_ELEMENTS = _ENDING | _EMPTY | _LAYOUT | {"mj-accordion", "mj-carousel", "mj-include", "mj-navbar", "mj-social"}
_PASSED_ON = frozenset({"alt", "href", "src", "title"})

_MJML = re.compile(r"[\s\ufeff]*+(?>(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*)*)<mjml", re.DOTALL)
_ELEMENT_OR_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)(mj-[\w-]*+|mjml)[^<>]*+>", re.DOTALL)
_IMAGE_WITHOUT_ALT = re.compile(r'<img(?=\s)(?![^<>]* alt=")')
_POSITION = re.compile(r"(.*?) in root template(?: at position (\d+))?")
_NAME = re.compile(r"[A-Za-z_][\w.-]*+(?::[A-Za-z_][\w.-]*+)?", re.ASCII)


def is_mjml(html: str) -> bool:
    return _MJML.match(html) is not None


def from_mjml(source: str, where: str) -> str:
    # What the head sets may be copied to every element.
    if source.rfind("</mj-head") * source.count("<") > MAX_COPIED:
        raise RenderError(f"{where} has too large an <mj-head> for so many elements. Shorten either.")
    check_nesting(source, where)
    outline = _Outline(source, where)
    html = outline.compile()
    return inline_css(html, where, only=outline.inline_sheet) if outline.inline_sheet else html


class _Outline:
    """The MJML that mrml is given."""

    def __init__(self, source: str, where: str) -> None:
        self._source, self._where = source, where
        self._prefix = "x" + blake2b(source.encode(errors="replace"), digest_size=8).hexdigest()  # Not in the source.
        self._contents: list[str] = []
        self._parts: list[tuple[str, Token]] = []  # Each with what it was made from.
        self._open: list[Token] = []
        self._mismatch: RenderError | None = None  # mrml lets some pass, but one is the likely cause of any error.
        self._file_start = ""
        self._sheets_at: tuple[int, Token] | None = None  # Which part of the head stands for the sheets.
        self._sheet = self.inline_sheet = ""
        self._read()

    def compile(self) -> str:
        try:
            html = mrml.to_html("".join(part for part, _ in self._parts)).content
        except OSError as error:
            raise self._explained(str(error)) from None
        html = _IMAGE_WITHOUT_ALT.sub('<img alt=""', html)  # Or a blocked image would show as a broken one.
        return self._file_start + re.sub(rf"{self._prefix}(\d+)x", lambda found: self._contents[int(found[1])], html)

    def _read(self) -> None:
        stream = tokens(self._source)
        while token := next(stream, None):
            if token.kind == "start" and token.name in _ENDING and not token.closes_itself:
                stream = tokens(self._source, self._take_ending(token))
            elif token.kind == "start":
                self._take_start(token)
            elif token.kind == "end":
                self._take_end(token)
            elif self._open and (self._open[-1].name in _LAYOUT or not self._open[-1].name.startswith("mj")):
                self._take_html(token)
        self._add_sheets()

    def _add_sheets(self) -> None:
        """The inline sheet comes first, so that the `@media` rules of the other outrank it."""
        if self._sheets_at:
            index, head = self._sheets_at
            html = "".join(
                f'<style type="text/css">{each}</style>' for each in (self.inline_sheet, self._sheet) if each
            )
            self._parts.insert(index, (f"<mj-raw>{self._held(html)}</mj-raw>", head))

    def _take_html(self, token: Token) -> None:
        if token.kind == "comment":
            self._parts.append((f"<!--{self._held(token.text)}-->", token))
        elif (written := self._source[token.start : token.end]).strip():
            self._parts.append((self._held(written), token))

    def _take_start(self, tag: Token) -> None:
        # mrml would pass a misspelt element on as HTML, into a cell where its text has no size.
        if tag.name.startswith("mj-") and tag.name not in _ELEMENTS and self._open and self._open[-1].name in _LAYOUT:
            hint = suggest(tag.name, _ELEMENTS - VOID)
            raise self._mismatch or self._error(tag, f"is not supported, or not there. {hint}")
        is_empty = tag.closes_itself or tag.name in _EMPTY
        self._parts.append((f"<{tag.name}{self._attributes(tag)}{'/' if is_empty else ''}>", tag))
        if not is_empty:
            self._open.append(tag)
        if tag.name == "mj-head" and not is_empty:
            self._sheets_at = len(self._parts), tag

    def _take_end(self, tag: Token) -> None:
        if tag.name in _EMPTY:
            return
        self._parts.append((f"</{tag.name}>", tag))
        opened = self._open.pop() if self._open else None
        if self._mismatch or (opened and opened.name == tag.name):
            return
        if opened and any(each.name == tag.name for each in self._open):
            self._mismatch = self._never_closed(opened)
        else:
            self._mismatch = self._error(tag, "closes nothing that is open. Correct it or remove it")

    def _take_ending(self, tag: Token) -> int:
        """Returns where the element ends."""
        closing = self._closing(tag)
        content = self._source[tag.end : closing.start()]
        if closing[2] != tag.name:
            self._mismatch = self._mismatch or self._never_closed(tag)
        if tag.name == "mj-style" and self._sheets_at:
            if tag.attributes().get("inline") == "inline":
                self.inline_sheet += content
            else:
                self._sheet += content
        elif tag.name == "mj-raw" and tag.attributes().get("position") == "file-start":
            self._file_start += content + "\n"
        else:
            self._parts.append((f"<{tag.name}{self._attributes(tag)}>{self._content(tag, content)}</{tag.name}>", tag))
        return closing.end()

    def _closing(self, tag: Token) -> re.Match[str]:
        depth = 0
        for found in _ELEMENT_OR_COMMENT.finditer(self._source, tag.end):
            if found[1] and not depth:
                return found
            if found[2] and not found[0].endswith("/>"):
                depth += -1 if found[1] else 1
        raise self._never_closed(tag)

    def _content(self, tag: Token, content: str) -> str:
        is_default = self._open and self._open[-1].name in ("mj-attributes", "mj-class")
        if is_default or (tag.name == "mj-social-element" and not content.strip()):  # An icon alone has no label cell.
            return ""
        return self._held(content.replace('"', "&quot;") if tag.name == "mj-title" else content)  # It is a label too.

    def _attributes(self, tag: Token) -> str:
        written: dict[str, str] = {}
        for attribute in tag.written_attributes():
            name, value = attribute[1], value_of(attribute)
            if _NAME.fullmatch(name) and name not in written:
                is_passed_on = name in _PASSED_ON
                written[name] = self._held(value.replace('"', "&quot;")) if is_passed_on else value.replace('"', "'")
        return "".join(f' {name}="{value}"' for name, value in written.items())

    def _held(self, content: str) -> str:
        self._contents.append(content)
        return f"{self._prefix}{len(self._contents) - 1}x"

    def _explained(self, error: str) -> RenderError:
        if self._mismatch or self._open:
            return self._mismatch or self._never_closed(self._open[-1])
        found = _POSITION.match(error)
        if not found or not found[2]:
            return RenderError(f"{self._where} is not valid MJML: {error}. Correct it.")
        ends = list(accumulate(len(part.encode(errors="replace")) for part, _ in self._parts))
        _, token = self._parts[bisect(ends, int(found[2]), hi=len(ends) - 1)]
        if token.name == "mj-include":
            return self._error(token, "reads no files here. Use a partial, with {% include %}")
        if found[1] in ("unexpected element", "unexpected token"):
            return self._error(token, "is not supported, or not there. Move it or remove it")
        return self._error(token, f"has a fault: {found[1]}. Correct it")

    def _never_closed(self, tag: Token) -> RenderError:
        return self._error(tag, f"is never closed. Add </{tag.name}>")

    def _error(self, token: Token, fault: str) -> RenderError:
        line = self._source.count("\n", 0, token.start) + 1
        shown = " ".join(self._source[token.start : token.end].split())[:80]
        stop = "" if fault.endswith((".", "?")) else "."
        return RenderError(f"{self._where}, line {line}, is not valid MJML: `{shown}` {fault}{stop}")
