"""How many segments a text message is billed as."""

import re

_BASIC = (
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_EXTENSION = "\f^{}\\[~]|€"

_NOT_BASIC = re.compile(f"[^{re.escape(_BASIC)}]")
_NOT_GSM = re.compile(f"[^{re.escape(_BASIC + _EXTENSION)}]")
_PLAIN_TWINS = str.maketrans(
    dict.fromkeys("\xa0\u2009\u202f", " ")
    | dict.fromkeys("\u2010\u2011\u2013\u2212", "-")
    | dict.fromkeys("\u061c\u200e\u200f", "")  # Marks of direction.
    | {"\u2019": "'", "\u02bc": "'", "\uffe5": "¥"}
)


def in_gsm(text: str) -> str:
    """With plain spaces and signs, if that is all that it takes to fit the alphabet. One stray doubles the bill."""
    return plain if fits_gsm(plain := text.translate(_PLAIN_TWINS)) else text


def fits_gsm(text: str) -> bool:
    return not _NOT_GSM.search(text)


def sms_segments(text: str) -> int:
    if len(text) <= 160 and not _NOT_BASIC.search(text):
        return 1
    if not fits_gsm(text):
        return _pack([2 if char > "\uffff" else 1 for char in text], alone=70, part=67)
    return _pack([2 if char in _EXTENSION else 1 for char in text], alone=160, part=153)


def _pack(widths: list[int], *, alone: int, part: int) -> int:
    """Not a division, because an escape or a surrogate pair is never split between parts."""
    if sum(widths) <= alone:
        return 1
    parts, used = 1, 0
    for width in widths:
        if used + width > part:
            parts, used = parts + 1, 0
        used += width
    return parts
