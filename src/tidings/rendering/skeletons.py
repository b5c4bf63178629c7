"""Finishes each shape of a mail once, instead of each mail.

MJML, inlined CSS and the text part take milliseconds, and come out the same for every recipient but for a few printed
values. So the page is finished with a marker in place of each value. That is its skeleton, which is kept and filled in.
A value that could change the finishing stays in the page, and so makes another shape, as a loop or a branch does.
"""

import re
from collections.abc import Sequence
from secrets import token_hex
from threading import Lock
from typing import Self

from cachetools import LRUCache
from markupsafe import Markup

from tidings.rendering.errors import RenderError
from tidings.rendering.fields import MAX_BODY, check_length
from tidings.rendering.holes import SPECIALS, is_plain, safe_places
from tidings.rendering.markup import finish_html
from tidings.rendering.pieces import MAX_PIECES
from tidings.rendering.plaintext import link_text, text_of

KEPT = 24_000_000  # Characters, of shapes and their skeletons.
_OVERHEAD = 500

Shape = tuple[str | None, ...]  # A page's pieces, with None for each value that is taken out.
Finished = tuple[str, str | None]  # The HTML and the text part.

# A marker holds a number, and then each special character, so that its copies show how those are written there.
_NONCE = f"zq{token_hex(8)}"
_MARKER = re.compile(rf"{_NONCE}(\d+)Q((?:[^Q]+Q){{{len(SPECIALS)}}})?{_NONCE}Z")
_SPECIAL = re.compile("|".join(SPECIALS))


def finish(pieces: Sequence[str], where: str, *, with_text: bool) -> Finished:
    if len(pieces) <= MAX_PIECES:
        plain = [type(piece) is Markup and is_plain(piece) for piece in pieces]
        if finished := _from_skeleton(pieces, plain, where, with_text):
            check_length(finished[0], MAX_BODY, where)
            return finished
    return finish_whole("".join(pieces), where, with_text=with_text)


def finish_whole(page: str, where: str, *, with_text: bool) -> Finished:
    html = finish_html(page, where)
    return html, text_of(html) if with_text else None


class _Pattern:
    """A finished text, cut at its markers."""

    def __init__(self, marked: str) -> None:
        parts = _MARKER.split(marked)
        self._parts = [part for fixed in parts[::3] for part in (fixed, "")][:-1]
        self._numbers = [int(number) for number in parts[1::3]]
        self._spellings = [_spelling(specials) for specials in parts[2::3]]
        self.size = len(marked)

    def fill(self, values: Sequence[str]) -> str:
        parts = self._parts.copy()
        parts[1::2] = [
            value if not spelling or ("&" not in value and value.isascii()) else _respelt(value, spelling)
            for value, spelling in zip(map(values.__getitem__, self._numbers), self._spellings, strict=True)
        ]
        return "".join(parts)


class _Skeleton:
    def __init__(self, marked_html: str, count: int, with_text: bool) -> None:
        self._count = count
        self._links: list[tuple[_Pattern, _Pattern]] = []
        self._html = _Pattern(marked_html)
        self._text = _Pattern(text_of(marked_html, self._mark_link)) if with_text else None
        self.size = 2 * self._html.size

    def fill(self, values: list[str]) -> Finished | None:
        links = [link_text(label.fill(values), href.fill(values)) for label, href in self._links]
        if not all(links):  # The space around a link goes with it.
            return None
        return self._html.fill(values), self._text.fill(values + links) if self._text else None

    def _mark_link(self, label: str, href: str) -> str:
        """How a link is printed depends on its values, so it is worked out for each mail, and filled in like one."""
        if _NONCE not in label + href:
            return link_text(label, href)
        self._links.append((_Pattern(label), _Pattern(href)))
        return f"{_NONCE}{self._count + len(self._links) - 1}Q{_NONCE}Z"


class _Known:
    """What is known of a shape. It has neither a skeleton nor `safe` values if it must be finished whole."""

    def __init__(self, size: int = 0, skeleton: _Skeleton | None = None, safe: list[bool] | None = None) -> None:
        self.size = size + _OVERHEAD + (skeleton.size if skeleton else 0)
        self.skeleton = skeleton
        self.safe = safe  # For each piece, where only some of the values can be taken out.

    @classmethod
    def of(cls, shape: Shape, pieces: Sequence[str], where: str, with_text: bool) -> Self:
        numbers = {place: number for number, place in enumerate(i for i, piece in enumerate(shape) if piece is None)}
        page = "".join(_marker(numbers[place]) if piece is None else piece for place, piece in enumerate(shape))
        size = len(page) + 8 * len(shape)
        try:
            if not (unsafe := _unsafe(page)):
                unsafe = _unsafe(html := finish_html(page, where))
            if unsafe:
                return cls(
                    size, safe=[place in numbers and numbers[place] not in unsafe for place in range(len(shape))]
                )
            skeleton = _Skeleton(html, len(numbers), with_text)
            # Should finishing ever treat a value in a way that is not foreseen here, that costs only speed.
            expected = finish_whole("".join(pieces), where, with_text=with_text)
        except RenderError:
            return cls(size)
        is_right = skeleton.fill([str(pieces[place]) for place in numbers]) == expected
        return cls(size, skeleton if is_right else None)


_known = LRUCache[tuple[Shape, bool], _Known](KEPT, lambda each: each.size)
_seen_once = LRUCache[int, bool](20_000)  # By hash. A shape that never comes again is not worth a skeleton.
_lock = Lock()


def _from_skeleton(pieces: Sequence[str], out: list[bool], where: str, with_text: bool) -> Finished | None:
    """`out` says which pieces to take out. Each further round takes out fewer."""
    for _ in range(3):
        key = tuple([None if is_out else piece for piece, is_out in zip(pieces, out, strict=True)]), with_text
        with _lock:
            if (known := _known.get(key)) is None and _seen_once.pop(hash(key), None) is None:
                _seen_once[hash(key)] = True
                return None
        if known is None:
            known = _Known.of(key[0], pieces, where, with_text)
            with _lock:
                _known[key] = known
        if known.safe is None:
            values = [str(piece) for piece, is_out in zip(pieces, out, strict=True) if is_out]
            return known.skeleton.fill(values) if known.skeleton else None
        out = known.safe
    return None


def _marker(number: int) -> str:
    return f"{_NONCE}{number}Q{'Q'.join(SPECIALS)}Q{_NONCE}Z"


def _unsafe(page: str) -> set[int]:
    """The numbers of the markers that stand where a value could change more than itself."""
    markers = list(_MARKER.finditer(page))
    safe = safe_places(page, [each.span() for each in markers])
    return {int(marker[1]) for marker, is_safe in zip(markers, safe, strict=True) if not is_safe}


def _spelling(specials: str | None) -> dict[str, str]:
    written = dict(zip(SPECIALS, specials.split("Q"), strict=False)) if specials else {}
    return written if any(special != each for special, each in written.items()) else {}


def _respelt(value: str, spelling: dict[str, str]) -> str:
    return _SPECIAL.sub(lambda special: spelling[special[0]], value)
