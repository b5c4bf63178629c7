"""Fits a push into the bytes that its service takes."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from tidings.model.templates import Content
from tidings.rendering.errors import RenderError

MAX_PUSH = 4096

Encode = Callable[[Content], bytes]

_JOINER = "\u200d"


def fit_push(content: Content, encode: Encode, limit: int = MAX_PUSH) -> bytes:
    payload = encode(content)
    return payload if len(payload) <= limit else encode(shorten_push(content, encode, limit))


def shorten_push(content: Content, encode: Encode = msgspec.json.encode, limit: int = MAX_PUSH) -> Content:
    for field in ("text", "subtitle", "title"):
        if len(encode(content)) <= limit:
            return content
        if getattr(content, field):
            content = _shorten(content, field, encode, limit)
    if (size := len(encode(content))) > limit:
        raise RenderError(
            f"A push holds {limit:,} bytes, and `data` takes this one to {size:,} however short its text. "
            "Put less in `data`, or shorten its links: send an id, and let the app fetch the rest."
        )
    return content


def _shorten(content: Content, field: str, encode: Encode, limit: int) -> Content:
    """Keeps the longest start of the field that fits, or else only the ellipsis."""
    text: str = getattr(content, field)

    def cut(length: int) -> Content:
        while length and _inside_character(text, length):
            length -= 1
        shorter: dict[str, str] = {field: text[:length].rstrip() + "…"}
        return replace(content, **shorter)

    fitting = bisect_right(range(min(len(text), limit)), limit, key=lambda length: len(encode(cut(length))))
    return cut(max(fitting - 1, 0))


def _inside_character(text: str, index: int) -> bool:
    """Whether a cut here would take an accent off its letter, or break up an emoji or a flag."""
    char = text[index]
    if _JOINER in (char, text[index - 1]) or unicodedata.category(char).startswith("M"):
        return True
    if "\U0001f3fb" <= char <= "\U0001f3ff" or "\U000e0020" <= char <= "\U000e007f":  # Skin tones, tags.
        return True
    start = index
    while start and _is_flag_half(char) and _is_flag_half(text[start - 1]):
        start -= 1
    return (index - start) % 2 == 1


def _is_flag_half(char: str) -> bool:
    return "\U0001f1e6" <= char <= "\U0001f1ff"
