"""Takes out of a caller's literal HTML whatever could run or submit, and nothing else.

The HTML is written anew, token by token. Every `<` in the result opens a known tag or a comment that was written here:
in text, attributes, titles and style sheets it is escaped. So it does not matter how a mail program nests the tags, or
whether it reads a comment as markup, as Outlook does. It can find no tag that was not checked.
"""

import re

from tidings.rendering import elements
from tidings.rendering.fields import MAX_BODY, check_length
from tidings.rendering.markup import finish_html
from tidings.rendering.nesting import check_nesting
from tidings.rendering.scripts import running_scheme, without_scripts
from tidings.rendering.tokens import Token, decode, quoted, tokens, value_of

_ATTRIBUTE_NAME = re.compile(r"[a-z_][a-z0-9_:.-]*+")
_SUBMITTING = frozenset({"action", "form", "formaction", "ping", "srcdoc"})
_PROSE = frozenset({"abbr", "alt", "class", "content", "id", "label", "name", "summary", "title", "value"})
_IMAGES = frozenset({"background", "poster", "src", "srcset"})
_TOGGLE = re.compile("checkbox|radio", re.IGNORECASE | re.ASCII)  # Any other type is a text field to a browser.
_HEADERS = frozenset({"content-language", "content-type", "x-ua-compatible"})
_LINKS = frozenset({"dns-prefetch", "icon", "preconnect", "preload", "shortcut", "stylesheet"})

_CONDITION = r"\[if\b[\w\s!|&().]*+\]"
_DECLARATION = re.compile(rf"""<!(?:doctype[\w\s"'/:.-]*+|{_CONDITION}|\[endif\])>""", re.IGNORECASE | re.ASCII)
_OPENING = re.compile(rf"(?:{_CONDITION}>)?", re.IGNORECASE | re.ASCII)
_CLOSING = re.compile(r"(?:<!(?:\[endif\]|--)?\s*+)?\Z", re.IGNORECASE)
_TAG_IN_CSS = re.compile(r"<(?=[A-Za-z/!?])")
_RANGE_IN_CSS = re.compile(r"<(?=width|height)")


def sanitise(html: str, where: str) -> tuple[str, list[str]]:
    """The finished HTML, and a name for each kind of thing that was removed. No name quotes the mail's words."""
    html = finish_html(html, where)  # First, so that nothing is written after the check.
    check_nesting(html, where)
    cleaner = _Cleaner()
    html = cleaner.clean(html)
    check_length(html, MAX_BODY, where)
    return html, list(cleaner.removed)


class _Cleaner:
    def __init__(self) -> None:
        self.removed: dict[str, None] = {}  # A set that keeps its order.
        self._in_form = False
        self._cleaned: dict[tuple[str, str], str] = {}  # What is kept of each tag's attributes. Most tags are repeats.

    def clean(self, html: str, *, in_comment: bool = False) -> str:
        parts = []
        for token in tokens(html):
            written = html[token.start : token.end]
            if token.kind == "text" or (token.kind == "comment" and in_comment):
                parts.append(_escaped(written))
            elif token.kind == "comment":
                parts.append(self._comment(token.text))
            elif token.kind == "declaration":
                parts.append(written if _DECLARATION.fullmatch(written) else "")  # Others draw nothing.
            else:
                parts.append(self._tag(token, written))
        return "".join(parts)

    def _comment(self, text: str) -> str:
        opening = _OPENING.match(text)
        assert opening
        closing = _CLOSING.search(text, opening.end())
        assert closing
        inside = self.clean(text[opening.end() : closing.start()], in_comment=True)
        return f"<!--{opening[0]}{inside.replace('-->', '-- >').replace('--!>', '--! >')}{closing[0]}-->"

    def _tag(self, tag: Token, written: str) -> str:
        if refusal := self._refusal(tag):
            if tag.kind != "end":
                self.removed[refusal] = None
            if tag.name == "form":
                self._in_form = tag.kind == "start"
            return ""
        if tag.kind == "end":
            return f"</{written[2 : 2 + len(tag.name)]}>"
        name = written[1 : 1 + len(tag.name)]  # Outlook reads its own tags as XML, where case matters.
        start = f"<{name}{self._attributes(tag)}>"
        if tag.kind == "start":
            return start
        return f"{start}{self._sheet(tag.text) if tag.name == 'style' else _escaped(tag.text)}</{name}>"

    def _refusal(self, tag: Token) -> str | None:
        if tag.name in elements.ACTIVE or (self._in_form and tag.name in ("button", "input")):
            return f"`<{tag.name}>`"
        if not elements.is_inert(tag.name):
            return "tags that HTML does not have"
        # MJML's menus, accordions and carousels open by a checkbox or a radio button, with CSS alone.
        if tag.name == "input" and not _TOGGLE.fullmatch(tag.attributes().get("type", "")):
            return "`<input>`"
        if tag.name == "meta" and tag.attributes().get("http-equiv", "content-type").lower() not in _HEADERS:
            return "`<meta http-equiv>`"
        if tag.name == "link" and not _LINKS.issuperset(tag.attributes().get("rel", "").lower().split()):
            return "`<link>`"
        return None

    def _attributes(self, tag: Token) -> str:
        if (kept := self._cleaned.get((tag.name, tag.inside))) is None:
            kept = "".join(self._attribute(tag, each) for each in tag.written_attributes())
            self._cleaned[tag.name, tag.inside] = kept = kept + (" /" if tag.closes_itself else "")
        return kept

    def _attribute(self, tag: Token, attribute: re.Match[str]) -> str:
        name, value = attribute[1].lower(), decode(value_of(attribute))
        if not attribute[1].isascii() or not _ATTRIBUTE_NAME.fullmatch(name):
            return ""  # A stray quote or comma, which draws nothing.
        if refusal := _attribute_refusal(tag.name, name, value):
            self.removed[refusal] = None
            return ""
        if attribute[0] == attribute[1]:
            return f" {attribute[1]}"
        return f" {attribute[1]}={quoted(self._css(value) if name == 'style' else value)}"

    def _sheet(self, css: str) -> str:
        css = css.replace("<![CDATA[", "").replace("]]>", "")  # Drawing programs wrap the sheet of an SVG in these.
        css = self._css(css.replace("<!--", "    ").replace("-->", "   "))
        return _TAG_IN_CSS.sub(r"\\3c ", _RANGE_IN_CSS.sub("< ", css))

    def _css(self, css: str) -> str:
        if (kept := without_scripts(css)) != css:
            self.removed["script in CSS"] = None
        return kept


def _attribute_refusal(element: str, name: str, value: str) -> str | None:
    local_name = name.rpartition(":")[2]
    if local_name.startswith("on") and local_name != "on":  # VML turns a fill or an outline off with on="f".
        return "event handlers"
    if local_name in _SUBMITTING:
        return f"the attribute `{local_name}`"
    if name in _PROSE or name == "style" or name.startswith("aria-"):
        return None
    is_image = name in _IMAGES or (element == "image" and local_name == "href")
    for url in value.split(",") if name.endswith("srcset") else [value]:
        if scheme := running_scheme(url, is_image=is_image):
            return f"`{scheme}:` addresses"
    return None


def _escaped(text: str) -> str:
    return text.replace("<", "&lt;").replace(">", "&gt;")
