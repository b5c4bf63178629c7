"""A send with `mime_base64`: a whole mail, which leaves as its sender wrote it.

It is kept as the one attachment of a literal mail. So it is stored, loaded, exported and erased as attachments are.
"""

from msgspec.structs import replace

from tidings.config import Settings
from tidings.model.mailboxes import first_mailbox, one_line
from tidings.model.messages import Attachment
from tidings.model.mime import KIND_HEADER, WrittenMail
from tidings.model.notifications import SendRequest
from tidings.model.problems import Invalid
from tidings.model.templates import Content

_QUICK = 64 * 2**10  # Up to this size, reading a mail holds up the writer no more than storing it does.
_SHOWN_SUBJECT = 1000
_NOT_PASSED_ON = ("bcc", "resent-bcc", "return-path", KIND_HEADER)


def as_literal(request: SendRequest) -> SendRequest:
    """Its `content` is only what the console and explain show."""
    if request.template or request.workflow or request.content is not None or request.attachments:
        raise Invalid("`mime_base64` is the whole mail. Leave out `template`, `workflow`, `content` and `attachments`.")
    if not request.mime_base64:
        raise Invalid("`mime_base64` is empty. Give the mail, with its headers.")
    mail = WrittenMail.parse(request.mime_base64)
    sender = first_mailbox(mail.header("from"))
    # Receivers refuse a sender such as `root`, so the provider's own takes its place.
    mail = mail.without(*_NOT_PASSED_ON, *(() if sender else ("from",)))
    subject = one_line(mail.text_of("subject")[:_SHOWN_SUBJECT]) or "(no subject)"
    content = Content(subject=subject, text="(This mail is sent as it was written.)", sender=sender)
    file = Attachment("mail.eml", bytes(mail), "message/rfc822")
    return replace(request, mime_base64=None, content={"email": content}, attachments=[file])


def check_no_digest(settings: Settings, kind: str) -> None:
    if settings.kind(kind).digest:
        raise Invalid(f"The kind {kind!r} has a `digest`, which cannot hold a whole mail. Use another kind.")


def is_quick(request: SendRequest) -> bool:
    return request.mime_base64 is not None and len(request.mime_base64) <= _QUICK
