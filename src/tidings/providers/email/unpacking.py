"""Takes a written mail apart, for a provider that is given fields and builds the mail itself."""

from collections.abc import Iterator
from email import message_from_bytes
from email.message import MIMEPart
from email.policy import default as default_policy
from mimetypes import guess_extension
from typing import cast

from msgspec import UNSET
from msgspec.structs import replace

from tidings.model.mailboxes import first_mailbox, one_line
from tidings.model.messages import Attachment, Message
from tidings.model.mime import WrittenMail
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.providers.email.header_text import format_value

# These go in fields of their own, describe a body that is built anew, or are the provider's to write.
_NOT_CARRIED = frozenset(
    {"from", "to", "cc", "reply-to", "subject", "date", "sender", "received", "mime-version", "dkim-signature"}
)
# Spelt as we spell them, so that they replace ours rather than stand beside them.
_OURS = {name.lower(): name for name in ("Message-ID", "Auto-Submitted", "References", "In-Reply-To")}


def unpack(message: Message) -> Message:
    """Raises Invalid where the mail's structure cannot be read."""
    assert message.mime
    written = WrittenMail.split(message.mime)
    try:
        text, html, attachments = _parts(message.mime)
    except Exception as error:  # The stdlib's parser fails in many ways, such as by recursion.
        fix = "Send it through `smtp` or `ses`, which pass it on unread."
        raise Invalid(f"The mail cannot be taken apart ({type(error).__name__}). {fix}") from None
    content = Content(
        subject=one_line(written.text_of("subject")),
        text=text,
        html=html,
        sender=message.content.sender,
        reply_to=first_mailbox(written.header("reply-to")),
        headers=_headers(written) or None,
    )
    return replace(
        message,
        content=content,
        attachments=attachments,
        name=_name_of(message.to, written) or message.name,
        unsubscribe_url=None if written.header("list-unsubscribe") else message.unsubscribe_url,
    )


def _headers(written: WrittenMail) -> dict[str, str]:
    headers = {}
    for header in written.headers:
        if header.name not in _NOT_CARRIED and not header.name.startswith("content-"):
            name = _OURS.get(header.name) or header.lines[: len(header.name)].decode()
            if value := one_line(header.value):
                headers[name] = value if value.isascii() else format_value(value)
    return headers


def _name_of(recipient: str, written: WrittenMail) -> str | None:
    shown = (mailbox for header in written.headers if header.name in ("to", "cc") for mailbox in header.mailboxes)
    return next((name for address, name in shown if address.lower() == recipient.lower()), None)


def _parts(data: bytes) -> tuple[str | None, str | None, list[Attachment]]:
    mail = message_from_bytes(data, policy=default_policy)
    text, html = mail.get_body(("plain",)), mail.get_body(("html",))
    others = [_attachment(each) for each in _leaves(mail) if each is not text and each is not html]
    return _text(text), _text(html), others


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """An enclosed mail counts as one."""
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        for each in part.iter_parts():
            yield from _leaves(each)
    else:
        yield part


def _text(part: MIMEPart | None) -> str | None:
    if part is None:
        return None
    # Old programs write UTF-8 and declare nothing, or ASCII.
    charset = part.get_content_charset("us-ascii").replace("us-ascii", "utf-8")
    return _bytes(part).decode(charset, errors="replace").replace("\r\n", "\n")


def _bytes(part: MIMEPart) -> bytes:
    if part.is_multipart():
        return b"".join(each.as_bytes() for each in cast(list[MIMEPart], part.get_payload()))
    return cast(bytes, part.get_payload(decode=True))


def _attachment(part: MIMEPart) -> Attachment:
    kind = part.get_content_type()
    # A calendar's invitation is one only with its method.
    parameters = "".join(f"; {name}={value}" for name in ("charset", "method") if (value := part.get_param(name)))
    name = part.get_filename() or f"attachment{guess_extension(kind) or ''}"
    return Attachment(name, _bytes(part), kind + parameters, str(part.get("content-id", "")).strip() or UNSET)
