"""Quoted-printable for text that is much like the text before it, as the mails of one template are.

Encoding a newsletter of 21 KB whole is half of what its mail costs. So the text is cut into pieces, which can be
encoded apart and joined, and the pieces that recur are kept. A piece is found by its whole text, so nobody can be given
another's words. It is kept only once it has been met twice, so what is personal does not stay in memory.
"""

import re
from binascii import b2a_qp
from collections.abc import Iterator

KEPT = 4096  # Pieces: about 70 newsletters, in 6 MB.
_SHORTEST, _LONGEST = 300, 1000
_SOFT_BREAK = b"=\n"
_DOTS = re.compile(rb"\n(\.+)")

_kept: dict[bytes, bytes] = {}
_met: set[int] = set()  # Hashes.


def encode(text: str) -> bytes:
    """`text` breaks its lines with LF. Each line of the result ends in CRLF, and none starts with a dot."""
    return b"".join([_kept.get(piece) or _encode_new(piece) for piece in _pieces(text.encode())])


def _pieces(text: bytes) -> Iterator[bytes]:
    """Cuts go by the content, so that they fall in the same places again after a name of another length."""
    at, length, find = 0, len(text), text.find
    while at < length:
        first, last = at + _SHORTEST, at + _LONGEST
        end = find(b"\n", first, last) + 1 or find(b">", first, last) + 1 or last
        yield text[at:end]
        at = end


def _encode_new(piece: bytes) -> bytes:
    encoded = _encode(piece)
    if hash(piece) in _met:
        _kept[piece] = encoded
    _met.add(hash(piece))
    if len(_kept) > KEPT:
        _kept.clear()
    if len(_met) > 4 * KEPT:
        _met.clear()
    return encoded


def _encode(piece: bytes) -> bytes:
    encoded = b2a_qp(piece)
    if not piece.endswith(b"\n"):
        if b"\n" not in encoded[-76:] and len(encoded) >= 76:  # The last line has no room for a soft break.
            last = -3 if encoded[-3:-2] == b"=" else -1
            encoded = encoded[:last] + _SOFT_BREAK + encoded[last:]
        encoded += _SOFT_BREAK
    # SMTP doubles a dot that starts a line. With none, nobody has to search the whole mail for them.
    encoded = _DOTS.sub(lambda dots: b"\n" + (b"=2E" + _SOFT_BREAK) * len(dots[1]), b"\n" + encoded)[1:]
    return encoded.replace(b"\n", b"\r\n")
