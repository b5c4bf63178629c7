"""Email through SendGrid's v3 API, with receipts from its signed Event Webhook."""

import re
from base64 import b64decode
from typing import Any

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key
from msgspec import Raw, Struct, field

from tidings.model.mailboxes import Mailbox
from tidings.model.messages import Attachment, Message, OptOut, Outcome, Receipt, ReceiptEvent
from tidings.model.problems import Invalid, Malformed, Unauthorized
from tidings.model.time import DAY, SECOND
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import check_fresh, from_seconds, not_set_up, read_json
from tidings.providers.email.hosted_mail import DELIVERY_TAG, HostedMail, MailOptions
from tidings.providers.email.mail import Mail
from tidings.providers.email.smtp_replies import sort_soft_bounce
from tidings.providers.http.replies import ACCEPTED, LONGEST_WAIT, Reply

# `deferred` is absent: it means that SendGrid is still trying, so another attempt would be a duplicate.
_EVENTS: dict[str, ReceiptEvent] = {
    "delivered": "delivered",
    "spamreport": "complained",
    "unsubscribe": "unsubscribed",
    "group_unsubscribe": "unsubscribed",
    "group_resubscribe": "resubscribed",
}
_DROPS: dict[str, ReceiptEvent] = {
    "bounced address": "bounced",
    "invalid": "bounced",
    "recipient list over package quota": "deferred",
}
_OPT_OUTS: dict[str, OptOut] = {"unsubscribed address": "unsubscribed", "spam reporting address": "complained"}
# Someone who only opted out must still get login codes. The list of bounces goes on counting.
_PAST_OPT_OUTS = {"bypass_spam_management": {"enable": True}, "bypass_unsubscribe_management": {"enable": True}}
_OUR_MESSAGE_ID = re.compile(r"<?(dlv_\w+)@")
_HEADER = "x-twilio-email-event-webhook"
_RETRIED_FOR = DAY


class Options(MailOptions, kw_only=True):
    api_key: str
    verification_key: str | None = None


class _Error(Struct):
    message: str | None = None
    field: str | None = None


class _Refusal(Struct):
    errors: list[_Error]


class _Event(Struct):
    event: str
    email: str | None = None
    # A bounce that comes late has no tag, and neither has mail that others send through the account.
    delivery: str | None = field(default=None, name=DELIVERY_TAG)
    message_id: str | None = field(default=None, name="smtp-id")
    timestamp: int | None = None
    type: str | None = None
    status: str | int | None = None
    reason: str | None = None


class SendGrid(HostedMail[Options]):
    options_type = Options
    default_endpoint = "https://api.sendgrid.com"
    takes_international = True

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._headers = {"authorization": f"Bearer {options.api_key}", "content-type": "application/json"}
        self._key = _public_key(options.verification_key) if options.verification_key else None

    async def send_mail(self, mail: Mail, message: Message) -> Outcome:
        body = msgspec.json.encode(_request(mail, message.optional))
        reply = await self.transport.post(f"{self.endpoint}/v3/mail/send", self._headers, body)
        if isinstance(reply, Outcome):
            return reply
        return ACCEPTED if reply.ok else self._refusal(reply)

    async def receipts(self, callback: Callback) -> list[Receipt]:
        self._verify(callback)
        if (batch := read_json(callback.body, list[Raw])) is None:
            raise Malformed("The body must be a JSON array of events.")
        events = filter(None, (read_json(each, _Event) for each in batch))
        return [receipt for each in events if (receipt := _report(each))]

    def _refusal(self, reply: Reply) -> Outcome:
        now, refusal = self.context.clock.now(), reply.json(_Refusal)
        errors = refusal.errors if refusal else []
        cause = " ".join(error.message for error in errors if error.message) or None
        about_sender = reply.status == 400 and any((error.field or "").startswith("from") for error in errors)
        outcome = reply.outcome(now, "misconfigured" if about_sender else None, cause)
        reset = from_seconds(reply.headers.get("x-ratelimit-reset", ""))
        if outcome.verdict == "throttled" and outcome.retry_after is None and reset:
            return Outcome("throttled", outcome.detail, retry_after=min(max(reset - now, SECOND), LONGEST_WAIT))
        return outcome

    def _verify(self, callback: Callback) -> None:
        if self._key is None:
            raise not_set_up(self.context, "verification_key")
        timestamp = callback.headers.get(f"{_HEADER}-timestamp", "")
        try:
            signature = b64decode(callback.headers.get(f"{_HEADER}-signature", ""))
            self._key.verify(signature, timestamp.encode() + callback.body, ec.ECDSA(SHA256()))
        except (InvalidSignature, ValueError):
            fix = "Turn on Signed Event Webhook, and check `verification_key`."
            raise Unauthorized(f"The signature does not match. {fix}") from None
        check_fresh(from_seconds(timestamp), self.context.clock.now(), _RETRIED_FOR)


def _public_key(text: str) -> ec.EllipticCurvePublicKey:
    try:
        key = load_der_public_key(b64decode(re.sub(r"-----[A-Z ]+-----", "", text)))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise Invalid("`verification_key` must be the key that SendGrid shows for the Signed Event Webhook.")
    return key


def _request(mail: Mail, optional: bool) -> dict[str, Any]:
    parts = [("text/plain", mail.text), ("text/html", mail.html)]
    content = [{"type": kind, "value": value} for kind, value in parts if value]
    groups = {"to": [mail.to], "cc": mail.cc, "bcc": mail.bcc}
    request = {
        "personalizations": [{name: [*map(_person, group)] for name, group in groups.items() if group}],
        "from": _person(mail.sender),
        "reply_to": mail.reply_to and _person(mail.reply_to),
        "subject": mail.subject or " ",  # SendGrid refuses an empty subject or body, which others take.
        "content": content or [{"type": "text/plain", "value": " "}],
        "attachments": [_attachment(each) for each in mail.attachments],
        "headers": mail.headers | {"Message-ID": mail.message_id},
        "custom_args": {DELIVERY_TAG: mail.id},
        "mail_settings": None if optional else _PAST_OPT_OUTS,
    }
    return {name: value for name, value in request.items() if value}


def _person(mailbox: Mailbox) -> dict[str, str]:
    return {"email": mailbox.address, "name": mailbox.name} if mailbox.name else {"email": mailbox.address}


def _attachment(attachment: Attachment) -> dict[str, str | bytes]:
    inline = {"disposition": "inline", "content_id": attachment.content_id} if attachment.content_id else {}
    return {  # SendGrid refuses a semicolon in a name or a type.
        "filename": attachment.filename.replace(";", "_"),
        "type": attachment.content_type.partition(";")[0],
        "content": attachment.content_base64,
        **inline,
    }


def _report(event: _Event) -> Receipt | None:
    ours = _OUR_MESSAGE_ID.match(event.message_id or "")
    meaning, delivery = _meaning(event), event.delivery or (ours[1] if ours else None)
    # Whoever sent the mail, SendGrid drops ours to that address from now on.
    about_the_address = event.email and meaning in ("bounced", "complained")
    if meaning is None or not (delivery or about_the_address):
        return None
    return Receipt(
        event=meaning,
        delivery=delivery,
        address=event.email,
        detail=event.reason,
        at=from_seconds(str(event.timestamp)),
        suppress=_OPT_OUTS.get((event.reason or "").lower()),
    )


def _meaning(event: _Event) -> ReceiptEvent | None:
    if event.event == "bounce":
        return "bounced" if event.type in ("bounce", None) else sort_soft_bounce(str(event.status))
    if event.event == "dropped":
        return _DROPS.get((event.reason or "").lower(), "failed")
    return _EVENTS.get(event.event)
