"""A mail as bytes. Our shapes are few and fixed, and the stdlib's builder costs 2 ms a message."""

from base64 import encodebytes
from email.utils import formatdate
from email.utils import quote as escape
from functools import lru_cache
from urllib.parse import quote

from tidings.model.mailboxes import Mailbox
from tidings.model.messages import Attachment
from tidings.model.mime import WrittenMail
from tidings.model.time import SECOND, Instant
from tidings.providers.email import quoted_printable
from tidings.providers.email.header_text import fold, format_mailbox, format_text, is_plain
from tidings.providers.email.mail import Mail

_FILENAME_PIECE = 16
_SAMPLE = 256  # Characters, spread over a text, that decide its encoding.

Part = list[bytes]  # In pieces, so that a large body is copied once and not at each level.


def assemble(mail: Mail, now: Instant) -> bytes:
    """Each line ends in CRLF, fits 998 bytes and starts with no dot. All is ASCII but an international address.

    A mail that its sender wrote is as they made it, and only its line endings are sure.
    """
    if mail.written:
        return _completed(WrittenMail.split(mail.written), mail, now)
    lines = [
        _mailboxes("From", [mail.sender]),
        _mailboxes("To", [mail.to]),
        *([_mailboxes("Cc", mail.cc)] if mail.cc else ()),
        *([_mailboxes("Reply-To", [mail.reply_to])] if mail.reply_to else ()),
        f"Subject: {fold(format_text(mail.subject))}",
        f"Date: {_date(now // SECOND)}",
        f"Message-ID: {mail.message_id}",
        *(f"{name}: {fold(value)}" for name, value in mail.headers.items()),
        "MIME-Version: 1.0\n",
    ]
    return b"".join([_lines("\n".join(lines)), *_body(mail)])


def _completed(written: WrittenMail, mail: Mail, now: Instant) -> bytes:
    """With the headers that it lacks and that receivers insist on."""
    has = {each.name for each in written.headers}
    needed = {
        "from": _mailboxes("From", [mail.sender]),
        "date": f"Date: {_date(now // SECOND)}",
        "message-id": f"Message-ID: {mail.message_id}",
        "list-unsubscribe": "\n".join(
            f"{name}: {value}" for name, value in mail.headers.items() if name.startswith("List-Unsubscribe")
        ),
    }
    return _lines("".join(f"{lines}\n" for name, lines in needed.items() if lines and name not in has)) + bytes(written)


def _mailboxes(name: str, mailboxes: list[Mailbox]) -> str:
    return f"{name}: " + ",\n ".join([fold(format_mailbox(each)) for each in mailboxes])


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True).replace("GMT", "+0000")


def _lines(text: str) -> bytes:
    return text.encode().replace(b"\n", b"\r\n")


def _body(mail: Mail) -> Part:
    shown = [_attachment(each) for each in mail.attachments if each.content_id]
    attached = [_attachment(each) for each in mail.attachments if not each.content_id]
    body = _text(b"html", mail.html) if mail.html else _text(b"plain", mail.text or "")
    if shown:
        body = _multipart(b"related", [body, *shown], b'; type="text/html"')
    if mail.text and mail.html:
        body = _multipart(b"alternative", [_text(b"plain", mail.text), body])
    return _multipart(b"mixed", [body, *attached]) if attached else body


def _multipart(subtype: bytes, parts: list[Part], parameters: bytes = b"") -> Part:
    # Neither of our two encodings can produce "=_", so no content can imitate the boundary.
    boundary = b"=_tidings_" + subtype
    whole = [b'Content-Type: multipart/%s; boundary="%s"%s\r\n' % (subtype, boundary, parameters)]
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
    disposition = "inline" if attachment.content_id else "attachment"
    identity = f"Content-ID: <{attachment.content_id}>\n" if attachment.content_id else ""
    head = (
        f"Content-Type: {attachment.content_type}\n"
        f"Content-Disposition: {disposition};\n {_filename(attachment.filename)}\n"
        f"{identity}Content-Transfer-Encoding: base64\n\n"
    )
    return [_lines(head), _base64(attachment.content_base64)]


def _filename(name: str) -> str:
    """RFC 2231, in numbered pieces so that no line grows too long."""
    if is_plain(name):
        return f'filename="{escape(name)}"'
    pieces = [quote(name[at : at + _FILENAME_PIECE], safe="") for at in range(0, len(name), _FILENAME_PIECE)]
    pieces[0] = f"utf-8''{pieces[0]}"
    if len(pieces) == 1:
        return f"filename*={pieces[0]}"
    return ";\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))
