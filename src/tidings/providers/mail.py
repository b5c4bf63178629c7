"""A message as email, whichever provider carries it: who it is from and to, and its headers."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from tidings.model.mailboxes import Mailbox, make_mailbox, one_line, parse_mailbox
from tidings.model.messages import Attachment, Message
from tidings.model.problems import Invalid

MAX_UNSUBSCRIBE_URL = 970  # With its header's name, it fills the longest line that mail allows.


@dataclass(slots=True, kw_only=True)
class Mail:
    """Nothing in it but `text`, `html` and attached bytes can break a line."""

    id: str
    sender: Mailbox
    to: Mailbox
    reply_to: Mailbox | None
    subject: str
    text: str | None
    html: str | None
    headers: dict[str, str]
    attachments: list[Attachment]

    @property
    def message_id(self) -> str:
        """The same on every attempt, so that mailboxes can drop a copy that was sent twice."""
        return f"<{self.id}@{self.sender.domain}>"

    @property
    def international(self) -> str | None:
        """The first address that only SMTPUTF8 can carry."""
        for mailbox in (self.to, self.sender, self.reply_to):
            if mailbox and not mailbox.address.isascii():
                return mailbox.address
        return None

    def blames_recipient(self, refusal: str) -> bool:
        """Whether a provider's words name the recipient's address, and not the sender's."""
        return _names(refusal, self.to.address) and not _names(refusal, self.sender.address)


class Composer:
    """Makes mail from messages, with a provider's configured `from` and `reply_to` as defaults."""

    def __init__(self, sender: str, reply_to: str | None) -> None:
        self.sender = parse_mailbox(sender, "from")
        self.reply_to = parse_mailbox(reply_to, "reply_to") if reply_to else None

    def compose(self, message: Message) -> Mail:
        """Raises Invalid where no provider could send the message."""
        content = message.content
        sender, reply_to = one_line(content.sender), one_line(content.reply_to)
        return Mail(
            id=message.id,
            sender=parse_mailbox(sender, "from") if sender else self.sender,
            to=make_mailbox(message.to, one_line(message.name), "to"),
            reply_to=parse_mailbox(reply_to, "reply_to") if reply_to else self.reply_to,
            subject=one_line(content.subject),
            text=content.text,
            html=content.html,
            headers=_headers(message.unsubscribe_url),
            attachments=[_tidy(each) for each in message.attachments],
        )


def _names(text: str, address: str) -> bool:
    return bool(re.search(rf"(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)", text, re.IGNORECASE))


def _headers(unsubscribe_url: str | None) -> dict[str, str]:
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
    return Attachment(one_line(attachment.filename) or "attachment", attachment.content_base64, content_type)
