"""Copies the rules of a mail's style sheets into `style` attributes, for the mail programs that drop the sheets."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from tidings.rendering import cascade, css, matching
from tidings.rendering.cascade import Element, Match
from tidings.rendering.nesting import MAX_COPIED, check_nesting
from tidings.rendering.tokens import Token, decode, quoted, tokens, value_of

_MAX_DECLARATIONS = 20_000  # In a sheet, counted once for each selector.
_MAX_CACHED = 20_000  # Characters of a sheet.

_STYLE = re.compile(r"<style", re.IGNORECASE)
_CONDITIONAL = re.compile(r"\[if\b[^\]]*+\]>|<!\[endif\]")
_OF_THE_HEAD = frozenset({"base", "head", "link", "meta", "script", "style", "title"})

_Edit = tuple[int, int, str]  # A start, an end, and what replaces the HTML between them.
_Styling = tuple[tuple[int, ...], str]  # The selectors that match a tag, and its own `style`.


class _Selector(Struct, gc=False):
    text: str
    matches: list[Match]  # What it gives to an element that it matches.


class _Sheet(Struct, gc=False):
    selectors: list[_Selector]
    declarations: set[css.Declaration]


def inline_css(html: str, where: str, only: str | None = None) -> str:
    """Changes nothing but `style` attributes and `!important` marks. `only` is the one sheet to inline, if not all."""
    if not _STYLE.search(html):
        return html
    check_nesting(html, where)
    document = _as_document(html)
    try:
        return _edited(document, _edits(document, only))
    except css.TooIntricate:
        return html  # The sheets still work in most mail programs.


def _as_document(html: str) -> str:
    """Gives a fragment a <head> for its sheets, where Gmail looks for them, and a <body> for the rules that name it."""
    head_start = head_end = 0
    is_leading = True
    for token in tokens(html):
        if token.name in ("html", "head", "body"):
            return html
        if is_leading and token.kind == "declaration" and not head_end:
            head_start = token.end
        elif is_leading and token.name in _OF_THE_HEAD:
            head_end = token.end
        elif token.kind == "start" or (token.kind == "text" and token.text.strip()):
            is_leading = False
    head_end = max(head_start, head_end)
    return f"{html[:head_start]}<html><head>{html[head_start:head_end]}</head><body>{html[head_end:]}</body></html>"


def _edits(html: str, only: str | None) -> Iterator[_Edit]:
    page = list(tokens(html))
    found = list(_sheets(html, page))
    if sum(len(tag.text) for tag, _ in found) * html.count("<") > MAX_COPIED:
        raise css.TooIntricate
    sheets = [(tag, _read(tag.text, always, only in (None, tag.text))) for tag, always in found]
    selectors = [selector for _, sheet in sheets for selector in sheet.selectors]
    if not any(match.is_inlined for selector in selectors for match in selector.matches):
        return
    alike = _alike(page, selectors)
    elements = _elements(list(alike), selectors)
    promoted = cascade.promotions(elements)
    for tag, sheet in sheets:
        ends = [tag.text_start + each.end for each in sheet.declarations & promoted]
        yield from ((end, end, " !important") for end in ends)
    for ((_, style), places), element in zip(alike.items(), elements, strict=True):
        before, after = cascade.inlined(element, promoted)
        if before or after:
            style = quoted(_written(before) + (style.rstrip("; ") + ";" if style else "") + _written(after))
            yield from ((start, end, f"{' ' if start == end else ''}style={style}") for start, end in places)


def _alike(page: list[Token], selectors: list[_Selector]) -> dict[_Styling, list[tuple[int, int]]]:
    """Where each styling's `style` attributes go. Most tags are styled like some other, so each is worked out once."""
    alike: dict[_Styling, list[tuple[int, int]]] = {}
    for index, matched in matching.matches(page, [each.text for each in selectors]).items():
        if page[index].name not in _OF_THE_HEAD:
            start, end, style = _style_of(page[index])
            alike.setdefault((matched, style), []).append((start, end))
    return alike


def _read(text: str, always: bool, inline: bool) -> _Sheet:
    """Mails share their sheets. Remembering them takes a usual transactional mail from 14 ms to 6."""
    return (_parse if len(text) > _MAX_CACHED else _parse_cached)(text, always, inline)


def _parse(text: str, always: bool, inline: bool) -> _Sheet:
    sheet, room = _Sheet([], set()), _MAX_DECLARATIONS
    for rule in css.rules(text):
        if (room := room - len(rule.selectors) * (1 + len(rule.declarations))) < 0:
            raise css.TooIntricate
        sheet.declarations.update(rule.declarations)
        # A browser drops a whole rule for one selector that it does not know, and hacks count on that.
        applies = always and not rule.is_conditional and not any(":-" in each for each in rule.selectors)
        for selector in rule.selectors:
            is_sure = applies and matching.is_settled(selector)
            matches = [Match(each, rule, is_sure and inline, not is_sure) for each in rule.declarations]
            sheet.selectors.append(_Selector(matching.widened(selector), matches))
    return sheet


_parse_cached = lru_cache(maxsize=32)(_parse)


def _sheets(html: str, page: list[Token]) -> Iterator[tuple[Token, bool]]:
    """Each <style>, and whether it is meant for every reader."""
    is_for_some = False  # Between <!--[if !mso]><!--> and <!--<![endif]-->.
    for token in page:
        if token.kind == "raw" and token.name == "style":
            attributes = token.attributes()
            is_left = "data-embed" in attributes or attributes.get("data-css-inline") == "ignore"
            yield (
                token,
                not is_for_some and not is_left and attributes.get("media", "").lower() in ("", "all", "screen"),
            )
        elif token.kind == "comment" and _CONDITIONAL.match(token.text):
            is_for_some = "<![endif]" not in token.text
            inside = tokens(html, token.text_start, token.text_start + len(token.text))
            yield from ((each, False) for each in inside if each.kind == "raw" and each.name == "style")


def _elements(stylings: list[_Styling], selectors: list[_Selector]) -> list[Element]:
    elements, room = [], cascade.MAX_COMPARISONS
    for matched, style in stylings:
        element = Element([match for index in matched for match in selectors[index].matches], css.declarations(style))
        if (room := room - len(element.matches) * (1 + len(element.own))) < 0:
            raise css.TooIntricate
        elements.append(element)
    return elements


def _style_of(tag: Token) -> tuple[int, int, str]:
    """Where its `style` attribute is or would go, and what it says."""
    start = tag.start + 1 + len(tag.name)
    place = 0
    for attribute in tag.written_attributes():
        if attribute[1].lower() == "style":
            return start + attribute.start(), start + attribute.end(), decode(value_of(attribute)).strip()
        if not attribute[0].rstrip().endswith("="):  # Whatever followed a bare `=` would become its value.
            place = attribute.end()
    return start + place, start + place, ""


def _written(declarations: list[css.Declaration]) -> str:
    return "".join(f"{each.name}: {_requoted(each.value)};" for each in declarations)


def _requoted(value: str) -> str:
    """Some mail programs drop a `style` that has `&quot;` in it."""
    return value if "'" in value else value.replace('"', "'")


def _edited(html: str, edits: Iterator[_Edit]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, text in sorted(edits):
        parts += html[done:start], text
        done = end
    return "".join(parts) + html[done:]
