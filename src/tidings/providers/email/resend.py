"""Email through Resend's API, with receipts from its webhooks."""

import mimetypes
from email.utils import parseaddr
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.model.messages import Attachment, Message, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.problems import Invalid, Malformed
from tidings.model.standard_webhooks import Signer
from tidings.model.time import MINUTE
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import from_rfc3339, not_set_up, read_json
from tidings.providers.email.header_text import quote_mailbox
from tidings.providers.email.hosted_mail import DELIVERY_TAG, HostedMail, MailOptions
from tidings.providers.email.mail import Mail
from tidings.providers.email.smtp_replies import sort_bounce
from tidings.providers.http.replies import Reply

_COPIES_TAG = "tidings_copies"
_QUOTAS = ("daily_quota_exceeded", "monthly_quota_exceeded")
_QUOTA_WAIT = 10 * MINUTE  # Soon enough to notice that the plan was raised.
# Any other goes by its status, since `validation_error` comes with a 400, 401, 403 or 422.
_VERDICTS: dict[str, Verdict] = {
    # An earlier attempt reached Resend, and what came of it is not known.
    **dict.fromkeys(("concurrent_idempotent_requests", "invalid_idempotent_request"), "unsure"),
    **dict.fromkeys(("missing_api_key", "invalid_api_key", "restricted_api_key"), "misconfigured"),
}
_EVENTS: dict[str, ReceiptEvent] = {
    "email.delivered": "delivered",
    "email.complained": "complained",
    "email.failed": "failed",
}
_ABOUT_THE_CONTENT = ("MessageTooLarge", "ContentRejected", "AttachmentRejected")


class Options(MailOptions, kw_only=True):
    api_key: str
    webhook_secret: str | None = None


class _Error(Struct):
    name: str = ""
    message: str = ""


class _Cause(Struct, rename="camel"):
    type: str | None = None
    sub_type: str | None = None
    reason: str | None = None
    message: str | None = None
    diagnostic_code: list[str | None] | None = None

    @property
    def diagnosis(self) -> str:
        return " ".join(filter(None, self.diagnostic_code or ()))


class _Data(Struct):
    to: list[str] = []
    tags: dict[str, str] | list[Any] | None = None
    bounce: _Cause | None = None
    failed: _Cause | None = None
    suppressed: _Cause | None = None


class _Event(Struct):
    type: str
    data: _Data
    created_at: str | None = None


class Resend(HostedMail[Options]):
    options_type = Options
    default_endpoint = "https://api.resend.com"

    def __init__(self, options: Options, context: Context) -> None:
        try:
            self._signer = Signer(options.webhook_secret) if options.webhook_secret else None
        except Invalid:
            raise Invalid("`webhook_secret` must be the webhook's signing secret, which starts with whsec_.") from None
        super().__init__(options, context)
        self._headers = {"authorization": f"Bearer {options.api_key}", "content-type": "application/json"}

    async def send_mail(self, mail: Mail, message: Message) -> Outcome:
        body = msgspec.json.encode(_request(mail))
        # Resend refuses a key that comes back with another body, as it would once the user's address has changed.
        key = f"{mail.id}/{blake2b(body, digest_size=8).hexdigest()}"
        reply = await self.transport.post(f"{self.endpoint}/emails", self._headers | {"idempotency-key": key}, body)
        return reply if isinstance(reply, Outcome) else self._judge(reply, mail)

    async def receipts(self, callback: Callback) -> list[Receipt]:
        if self._signer is None:
            raise not_set_up(self.context, "webhook_secret")
        # These are Standard Webhooks, under the name of the service that posts them for Resend.
        headers = {name.replace("svix-", "webhook-"): value for name, value in callback.headers.items()}
        self._signer.verify(headers, callback.body, self.context.clock.now())
        if (event := read_json(callback.body, _Event)) is None:
            raise Malformed("The body must be one of Resend's events, in JSON.")
        return _report(event)

    def _judge(self, reply: Reply, mail: Mail) -> Outcome:
        now = self.context.clock.now()
        if reply.ok or not (error := reply.json(_Error)) or not error.name:
            return reply.outcome(now)
        verdict = _VERDICTS.get(error.name)
        if "only send testing emails" in error.message:
            verdict = "restricted"
        elif error.name == "invalid_from_address" or "not verified" in error.message or "`from`" in error.message:
            # One template's own sender must not stop the mail of all the others.
            verdict = "misconfigured" if mail.sender == self._composer.sender else "deferred"
        outcome = reply.outcome(now, verdict, f"{error.name}: {error.message}")
        return replace(outcome, retry_after=_QUOTA_WAIT) if error.name in _QUOTAS else outcome


def _request(mail: Mail) -> dict[str, Any]:
    tags = {DELIVERY_TAG: mail.id} | ({_COPIES_TAG: "yes"} if mail.copies else {})
    request = {
        "from": quote_mailbox(mail.sender),
        "to": [quote_mailbox(mail.to)],
        "cc": [quote_mailbox(each) for each in mail.cc],
        "bcc": [quote_mailbox(each) for each in mail.bcc],
        "reply_to": mail.reply_to and quote_mailbox(mail.reply_to),
        "subject": mail.subject or " ",  # Resend refuses mail with no subject, or with no body.
        "text": mail.text if mail.text or mail.html else " ",
        "html": mail.html,
        "headers": mail.headers,
        "attachments": [_attachment(each) for each in mail.attachments],
        "tags": [{"name": name, "value": value} for name, value in tags.items()],
    }
    return {name: value for name, value in request.items() if value}


def _attachment(attachment: Attachment) -> dict[str, str | bytes]:
    fields: dict[str, str | bytes] = {"filename": attachment.filename, "content": attachment.content_base64}
    # Resend takes a mail whose file has a type that its name does not suggest, and then never sends it.
    if mimetypes.guess_type(attachment.filename)[0] in (None, attachment.content_type.partition(";")[0].lower()):
        fields["content_type"] = attachment.content_type
    return fields | {"content_id": attachment.content_id} if attachment.content_id else fields


def _report(event: _Event) -> list[Receipt]:
    data = event.data
    tags = data.tags if isinstance(data.tags, dict) else {}
    cause = data.bounce or data.suppressed or data.failed or _Cause()
    if (meaning := _meaning(event.type, cause)) is None or DELIVERY_TAG not in tags:
        return []
    # `to` may name the recipient even where the event is about a copy. A failure without an address would be taken
    # for the whole mail's, which only `email.failed` is.
    if _COPIES_TAG in tags and meaning == "failed" and event.type != "email.failed":
        return []
    named = None if _COPIES_TAG in tags else next(iter(data.to), None)
    return [
        Receipt(
            event=meaning,
            delivery=tags[DELIVERY_TAG],
            address=named and parseaddr(named)[1],
            detail=cause.diagnosis or cause.message or cause.reason,
            at=from_rfc3339(event.created_at),
            suppress="complained" if cause.reason == "previous_complaint" else None,
        )
    ]


def _meaning(kind: str, cause: _Cause) -> ReceiptEvent | None:
    if kind == "email.suppressed":
        return "bounced" if cause.reason == "previous_bounce" else "failed"
    if kind != "email.bounced":
        return _EVENTS.get(kind)
    if cause.type == "Permanent":
        return "bounced"
    if cause.sub_type == "MailboxFull":
        return "soft_bounced"
    if cause.sub_type in _ABOUT_THE_CONTENT:
        return "failed"
    if not cause.diagnosis:  # An out-of-office reply arrives as a bounce too, but with no server's refusal in it.
        return None
    meaning = sort_bounce("", cause.diagnosis)
    return "soft_bounced" if meaning == "bounced" else meaning
