"""A mail as bytes. Our shapes are few and fixed, and the stdlib's builder costs 2 ms a message."""

import re
from base64 import encodebytes
from email import base64mime
from email.utils import formatdate
from email.utils import quote as escape
from functools import lru_cache
from urllib.parse import quote

from tidings.model.mailboxes import Mailbox
from tidings.model.messages import Attachment
from tidings.model.time import SECOND, Instant
from tidings.providers import quoted_printable
from tidings.providers.mail import Mail

_LONGEST_PLAIN = 900  # A line may hold 998 bytes, the header's name included.
# 39 bytes make an encoded word that fits a line of 76 beside its header's name. It ends between characters.
_WORD = re.compile(rb".{1,39}(?![\x80-\xbf])", re.DOTALL)
_FILENAME_PIECE = 16
_SAMPLE = 256  # Characters, spread over a text, that decide its encoding.

Part = list[bytes]  # In pieces, so that a large body is copied once and not at each level.


def assemble(mail: Mail, now: Instant) -> bytes:
    """Each line ends in CRLF, fits 998 bytes and starts with no dot. All is ASCII but an international address."""
    lines = [
        f"From: {format_mailbox(mail.sender)}",
        f"To: {format_mailbox(mail.to)}",
        *([f"Reply-To: {format_mailbox(mail.reply_to)}"] if mail.reply_to else ()),
        f"Subject: {mail.subject if _is_plain(mail.subject) else _encode_words(mail.subject)}",
        f"Date: {_date(now // SECOND)}",
        f"Message-ID: {mail.message_id}",
        *(f"{name}: {value}" for name, value in mail.headers.items()),
        "MIME-Version: 1.0\n",
    ]
    return b"".join([_lines("\n".join(lines)), *_body(mail)])


def format_mailbox(mailbox: Mailbox) -> str:
    if not mailbox.name:
        return mailbox.address
    if _is_plain(mailbox.name):
        return f'"{escape(mailbox.name)}" <{mailbox.address}>'
    return f"{_encode_words(mailbox.name)}\n <{mailbox.address}>"


def _is_plain(text: str) -> bool:
    # Text that looks like an encoded word is encoded too, or readers would decode it.
    return text.isascii() and len(text) <= _LONGEST_PLAIN and "=?" not in text


def _encode_words(text: str) -> str:
    return "\n ".join(base64mime.header_encode(word, "utf-8") for word in _WORD.findall(text.encode()))


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True).replace("GMT", "+0000")


def _lines(text: str) -> bytes:
    return text.encode().replace(b"\n", b"\r\n")


def _body(mail: Mail) -> Part:
    if mail.text and mail.html:
        body = _multipart(b"alternative", [_text(b"plain", mail.text), _text(b"html", mail.html)])
    else:
        body = _text(b"html", mail.html) if mail.html else _text(b"plain", mail.text or "")
    return _multipart(b"mixed", [body, *map(_attachment, mail.attachments)]) if mail.attachments else body


def _multipart(subtype: bytes, parts: list[Part]) -> Part:
    # Neither of our two encodings can produce "=_", so no content can imitate the boundary.
    boundary = b"=_tidings_" + subtype
    whole = [b'Content-Type: multipart/%s; boundary="%s"\r\n' % (subtype, boundary)]
    for part in parts:
        whole += (b"\r\n--%s\r\n" % boundary, *part)
    return [*whole, b"\r\n--%s--\r\n" % boundary]


def _text(subtype: bytes, text: str) -> Part:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Spam filters distrust Latin text in base64, and quoted-printable triples the size of other scripts.
    sample = text[:: len(text) // _SAMPLE + 1]
    if len(sample.encode()) <= len(sample) * 1.2:
        encoding, encoded = b"quoted-printable", quoted_printable.encode(text)
    else:
        encoding, encoded = b"base64", _base64(_lines(text))
    head = b"Content-Type: text/%s; charset=utf-8\r\nContent-Transfer-Encoding: %s\r\n\r\n" % (subtype, encoding)
    return [head, encoded]


def _base64(data: bytes) -> bytes:
    return encodebytes(data).replace(b"\n", b"\r\n")


def _attachment(attachment: Attachment) -> Part:
    head = (
        f"Content-Type: {attachment.content_type}\n"
        f"Content-Disposition: attachment;\n {_filename(attachment.filename)}\n"
        "Content-Transfer-Encoding: base64\n\n"
    )
    return [_lines(head), _base64(attachment.content_base64)]


def _filename(name: str) -> str:
    """RFC 2231, in numbered pieces so that no line grows too long."""
    if _is_plain(name):
        return f'filename="{escape(name)}"'
    pieces = [quote(name[at : at + _FILENAME_PIECE], safe="") for at in range(0, len(name), _FILENAME_PIECE)]
    pieces[0] = f"utf-8''{pieces[0]}"
    if len(pieces) == 1:
        return f"filename*={pieces[0]}"
    return ";\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))
