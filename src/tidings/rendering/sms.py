"""How many segments a text message is billed as."""

import re

_BASIC = (
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_EXTENSION = "\f^{}\\[~]|€"

_NOT_BASIC = re.compile(f"[^{re.escape(_BASIC)}]")
_NOT_GSM = re.compile(f"[^{re.escape(_BASIC + _EXTENSION)}]")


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
