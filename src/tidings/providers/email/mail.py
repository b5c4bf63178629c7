"""A message as email, whichever provider carries it: who it is from and to, and its headers."""

import re
from dataclasses import dataclass
from hashlib import blake2b
from urllib.parse import quote

from msgspec.structs import replace

from tidings.model.mailboxes import Mailbox, check_header, make_mailbox, one_line, parse_mailbox
from tidings.model.messages import Attachment, Message
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.providers.email import inline_images
from tidings.providers.email.header_text import format_value

MAX_UNSUBSCRIBE_URL = 970  # With its header's name, it fills the longest line that mail allows.


@dataclass(slots=True, kw_only=True)
class Mail:
    """Nothing in it but `text`, `html`, `written` and attached bytes can break a line."""

    id: str
    sender: Mailbox
    to: Mailbox
    cc: list[Mailbox]
    bcc: list[Mailbox]
    reply_to: Mailbox | None
    subject: str
    text: str | None
    html: str | None
    headers: dict[str, str]  # In ASCII.
    attachments: list[Attachment]  # Those with a `content_id` are shown inside `html`.
    written: bytes | None = None  # The whole mail, where its sender wrote one.

    @property
    def copies(self) -> list[str]:
        return [each.address for each in self.cc + self.bcc]

    @property
    def message_id(self) -> str:
        """The same on every attempt, so that mailboxes can drop a copy that was sent twice."""
        return self.headers.get("Message-ID") or f"<{self.id}@{self.sender.domain}>"

    @property
    def international(self) -> str | None:
        """The first address that only SMTPUTF8 can carry."""
        for mailbox in (self.to, self.sender, self.reply_to, *self.cc, *self.bcc):
            if mailbox and not mailbox.address.isascii():
                return mailbox.address
        return None

    def blames_recipient(self, refusal: str) -> bool:
        """Whether a provider's words name a recipient's address, and not the sender's."""
        named = any(names(refusal, address) for address in (self.to.address, *self.copies))
        return named and not names(refusal, self.sender.address)


class Composer:
    """Makes mail from messages, with a provider's configured `from` and `reply_to` as defaults."""

    def __init__(self, sender: str, reply_to: str | None) -> None:
        self.sender = parse_mailbox(sender, "from")
        self.reply_to = parse_mailbox(reply_to, "reply_to") if reply_to else None

    def compose(self, message: Message) -> Mail:
        """Raises Invalid where no provider could send the message."""
        content = message.content
        sender, reply_to = one_line(content.sender), one_line(content.reply_to)
        to = make_mailbox(message.to, one_line(message.name), "to")
        seen = {to.address.lower()}
        html, attachments = content.html, [_tidy(each) for each in message.attachments]
        if attachments:
            html, attachments = inline_images.link(html, attachments)
        # A written mail's headers are fit to send, and may be those that a template cannot set.
        asked = (content.headers or {}) if message.mime else self._asked_headers(content)
        return Mail(
            id=message.id,
            sender=parse_mailbox(sender, "from") if sender else self.sender,
            to=to,
            cc=_copies(content.cc, "cc", seen),
            bcc=_copies(content.bcc, "bcc", seen),
            reply_to=parse_mailbox(reply_to, "reply_to") if reply_to else self.reply_to,
            subject=one_line(content.subject),
            text=content.text,
            html=html,
            headers=_our_headers(message.unsubscribe_url) | asked,
            attachments=attachments,
            written=message.mime,
        )

    def _asked_headers(self, content: Content) -> dict[str, str]:
        headers = {}
        for name, value in (content.headers or {}).items():
            check_header(name, "headers")
            if line := one_line(value):
                headers[name] = format_value(line)
        if thread := one_line(content.thread):
            # Hashed, since it may be any text. The domain is the provider's, so that a template's `from` is free.
            first = f"<thread.{blake2b(thread.encode(), digest_size=16).hexdigest()}@{self.sender.domain}>"
            headers["References"] = headers["In-Reply-To"] = first
        return headers


def names(text: str, address: str) -> bool:
    return bool(re.search(rf"(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)", text, re.IGNORECASE))


def _copies(texts: list[str] | None, field: str, seen: set[str]) -> list[Mailbox]:
    """Nobody is written to twice, which SendGrid would refuse. Adds them to `seen`."""
    copies = []
    for text in filter(one_line, texts or ()):
        if (mailbox := parse_mailbox(text, field)).address.lower() not in seen:
            seen.add(mailbox.address.lower())
            copies.append(mailbox)
    return copies


def _our_headers(unsubscribe_url: str | None) -> dict[str, str]:
    headers = {"Auto-Submitted": "auto-generated"}  # RFC 3834: asks for no out-of-office replies.
    if unsubscribe_url:
        url = quote(unsubscribe_url, safe="%/:?#[]@!$&'()*+,;=")
        if len(url) > MAX_UNSUBSCRIBE_URL:
            raise Invalid("The unsubscribe link is too long for a header. Shorten `server.public_url`.")
        headers["List-Unsubscribe"] = f"<{url}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    return headers


def _tidy(attachment: Attachment) -> Attachment:
    content_type = one_line(attachment.content_type)
    # MIME forbids base64 for the two container types, and readers would look inside them.
    if not content_type.isascii() or content_type.lower().startswith(("multipart/", "message/")):
        content_type = "application/octet-stream"
    return replace(attachment, filename=one_line(attachment.filename) or "attachment", content_type=content_type)
