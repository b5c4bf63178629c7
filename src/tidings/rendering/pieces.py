"""Keeps the pieces of a rendered page apart, so that a skeleton can tell printed values from the markup around them.

Jinja yields the template's own text as `str`, and each value that it prints as `Markup`. But it joins the output of a
macro, of `super()` or of a `{% set %}` block into one `Markup`. So while a page is rendered, each such join is
remembered under its result, and is taken apart again where that result is printed.
"""

import threading
from collections.abc import Iterable

MAX_PIECES = 5000


class _Joins(threading.local):
    def __init__(self) -> None:
        self.pieces: dict[str, list[str]] = {}


_joins = _Joins()


def join_pieces(pieces: Iterable[str]) -> str:
    text = "".join(flat := flattened(pieces))
    if len(flat) <= MAX_PIECES:
        _joins.pieces[text] = flat
    return text


def flattened(pieces: Iterable[str]) -> list[str]:
    """They join to the same text."""
    found = list(pieces)
    if known := _joins.pieces:
        return [part for piece in found if piece for part in known.get(piece) or (piece,)]
    return found


def forget_pieces() -> None:
    _joins.pieces.clear()
