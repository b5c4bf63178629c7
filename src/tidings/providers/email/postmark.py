"""Email through Postmark's API, with receipts from its webhooks."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.model.messages import Attachment, Message, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.problems import Malformed, Unauthorized
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import basic, from_rfc3339, not_set_up, read_json, same
from tidings.providers.email.header_text import quote_mailbox
from tidings.providers.email.hosted_mail import DELIVERY_TAG, HostedMail, MailOptions
from tidings.providers.email.mail import Mail, names
from tidings.providers.http.replies import Reply

_INVALID, _INACTIVE = 300, 406
# These only resemble HTTP statuses. Any other goes by the real status, which makes a 422 `rejected`.
_VERDICTS: dict[int, Verdict] = {
    **dict.fromkeys((10, 400, 401, 405, 413, 1235, 1236), "misconfigured"),
    412: "restricted",  # An account that awaits approval may write only to its own domain.
    100: "temporary",
    429: "throttled",
}
# By a bounce's `Type`. Those left out report a delay, or a reply from a mailbox that works (AutoResponder).
_BOUNCES: dict[str, ReceiptEvent] = {
    **dict.fromkeys(("HardBounce", "BadEmailAddress"), "bounced"),
    **dict.fromkeys(("Blocked", "DMARCPolicy", "SpamNotification", "VirusNotification"), "failed"),
    **dict.fromkeys(("ManuallyDeactivated", "SMTPApiError"), "failed"),
    "SoftBounce": "soft_bounced",
    "SpamComplaint": "complained",
    "Unsubscribe": "unsubscribed",
}
_SUPPRESSIONS: dict[str, ReceiptEvent] = {
    "HardBounce": "bounced",
    "SpamComplaint": "complained",
    "ManualSuppression": "unsubscribed",
}
_RECORDS: dict[str, ReceiptEvent] = {"Delivery": "delivered", "SpamComplaint": "complained"}


class Options(MailOptions, kw_only=True):
    server_token: str
    stream: str = "outbound"
    bulk_stream: str | None = None
    webhook_username: str = "tidings"
    webhook_password: str | None = None


class _Answer(Struct, rename="pascal"):
    error_code: int = 0  # Left out while Postmark is delayed.
    message: str = ""


class _Record(Struct, rename="pascal"):
    record_type: str = ""
    type: str | None = None
    recipient: str | None = None
    email: str | None = None  # What a bounce or a complaint calls the recipient.
    metadata: dict[str, Any] | None = None
    details: str | None = None
    suppress_sending: bool | None = None
    suppression_reason: str | None = None
    delivered_at: str | None = None
    bounced_at: str | None = None
    changed_at: str | None = None


class Postmark(HostedMail[Options]):
    options_type = Options
    default_endpoint = "https://api.postmarkapp.com"

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._headers = {
            "x-postmark-server-token": options.server_token,
            "content-type": "application/json",
            "accept": "application/json",
        }

    async def send_mail(self, mail: Mail, message: Message) -> Outcome:
        broadcast = self.options.bulk_stream if message.priority == "bulk" else None
        body = msgspec.json.encode(_request(mail, broadcast or self.options.stream))
        reply = await self.transport.post(f"{self.endpoint}/email", self._headers, body)
        return reply if isinstance(reply, Outcome) else self._judge(reply, mail, bool(broadcast))

    async def receipts(self, callback: Callback) -> list[Receipt]:
        """Postmark signs nothing and sends no time, so the login in the webhook's URL is all there is."""
        if not self.options.webhook_password:
            raise not_set_up(self.context, "webhook_password")
        login = basic(self.options.webhook_username, self.options.webhook_password)
        if not same(callback.headers.get("authorization", ""), login):
            raise Unauthorized("Give the webhook `webhook_username` and `webhook_password` as Basic auth.")
        if (record := read_json(callback.body, _Record)) is None:
            raise Malformed("The body must be one of Postmark's webhook records, in JSON.")
        return _report(record)

    def _judge(self, reply: Reply, mail: Mail, broadcast: bool) -> Outcome:
        now = self.context.clock.now()
        answer = reply.json(_Answer) or _Answer()
        code, cause = answer.error_code, f"error {answer.error_code}: {answer.message}"
        leaves_some_out = reply.ok and "inactive addresses" in answer.message
        if leaves_some_out and mail.copies and not names(answer.message, mail.to.address):
            return Outcome("accepted", answer.message)  # Inactive need not mean gone, so no copy is reported as that.
        if code == _INACTIVE or leaves_some_out:
            # Postmark does not say whether they bounced, complained or opted out, so login codes must go on.
            # Each stream has its own list, and leaving a broadcast is no reason to miss an order's updates.
            outcome = reply.outcome(now, "rejected", answer.message)
            return outcome if broadcast else replace(outcome, suppress="unsubscribed")
        if code == _INVALID and "'From'" in answer.message:
            return reply.outcome(now, "misconfigured", cause)
        if not code:
            return reply.outcome(now)
        return reply.outcome(now, _VERDICTS.get(code, "rejected" if reply.ok else None), cause)


def _request(mail: Mail, stream: str) -> dict[str, Any]:
    headers = mail.headers | {"Message-ID": mail.message_id}
    request = {
        "From": quote_mailbox(mail.sender),
        "To": quote_mailbox(mail.to),
        "Cc": ", ".join(map(quote_mailbox, mail.cc)),
        "Bcc": ", ".join(map(quote_mailbox, mail.bcc)),
        "ReplyTo": mail.reply_to and quote_mailbox(mail.reply_to),
        "Subject": mail.subject,
        "TextBody": mail.text if mail.text or mail.html else " ",  # Postmark refuses mail with no body.
        "HtmlBody": mail.html,
        "Headers": [{"Name": name, "Value": value} for name, value in headers.items()],
        "Attachments": [_attachment(each) for each in mail.attachments],
        "MessageStream": stream,
        "Metadata": {DELIVERY_TAG: mail.id},
    }
    return {name: value for name, value in request.items() if value}


def _attachment(attachment: Attachment) -> dict[str, str | bytes]:
    inline = {"ContentID": f"cid:{attachment.content_id}"} if attachment.content_id else {}
    return {
        "Name": attachment.filename,
        "ContentType": attachment.content_type,
        "Content": attachment.content_base64,
        **inline,
    }


def _report(record: _Record) -> list[Receipt]:
    event, tag = _meaning(record), (record.metadata or {}).get(DELIVERY_TAG)
    delivery, address = tag if isinstance(tag, str) else None, record.recipient or record.email
    # A stop that names no mail of ours concerns one stream, not the whole address. A reactivation never names one.
    if event is None or not (delivery or (address and event == "resubscribed")):
        return []
    at = from_rfc3339(record.delivered_at or record.bounced_at or record.changed_at)
    detail = None if event == "delivered" else record.details or record.type
    return [Receipt(event=event, delivery=delivery, address=address, detail=detail, at=at)]


def _meaning(record: _Record) -> ReceiptEvent | None:
    if record.record_type == "Bounce":
        return _BOUNCES.get(record.type or "")
    if record.record_type == "SubscriptionChange" and record.suppress_sending:
        return _SUPPRESSIONS.get(record.suppression_reason or "")
    if record.record_type == "SubscriptionChange" and record.suppress_sending is False:
        return "resubscribed"
    return _RECORDS.get(record.record_type)
