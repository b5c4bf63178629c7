"""Email through Amazon SES v2, with receipts through SNS."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from tidings.model.messages import Message, OptOut, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.time import MINUTE
from tidings.providers.aws import COMMON_VERDICTS, AwsSigner, Region
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import from_rfc3339, not_set_up, read_json
from tidings.providers.email.header_text import format_mailbox
from tidings.providers.email.hosted_mail import DELIVERY_TAG, HostedMail, MailOptions
from tidings.providers.email.mail import Mail
from tidings.providers.email.mime import assemble
from tidings.providers.email.smtp_replies import sort_soft_bounce
from tidings.providers.email.sns import TOPIC_ARN, Subscriber, amazon_url
from tidings.providers.hosted import transport_for
from tidings.providers.http.replies import ACCEPTED, Reply

Topic = Annotated[str, Meta(pattern=TOPIC_ARN)]

# Any other goes by its status: 403 and 404 are about our settings, and a 400 is about the message.
_VERDICTS: dict[str, Verdict] = {
    **COMMON_VERDICTS,
    **dict.fromkeys(("AccountSuspended", "SendingPaused", "MailFromDomainNotVerified"), "misconfigured"),
}
_QUOTA_WAIT = 10 * MINUTE  # The daily quota is a sliding window, so it frees a little at a time.
_ABOUT_THE_CONTENT = ("MessageTooLarge", "ContentRejected", "AttachmentRejected")
_NO_COMPLAINT = ("not-spam", "auth-failure")  # Feedback reports in which the recipient objects to nothing.
_ON_A_LIST = ("OnAccountSuppressionList", "OnTenantSuppressionList")


class Options(MailOptions, kw_only=True):
    region: Region
    access_key_id: str | None = None
    secret_access_key: str | None = None
    session_token: str | None = None
    profile: str | None = None
    configuration_set: str | None = None
    topic_arn: Topic | list[Topic] = []


class _Answer(Struct):
    id: str | None = field(default=None, name="MessageId")
    kind: str = field(default="", name="__type")
    message: str = ""
    Message: str = ""


class _Mail(Struct, rename="camel"):
    message_id: str
    destination: list[str] = []
    tags: dict[str, list[str]] = {}


class _Recipient(Struct, rename="camel"):
    email_address: str | None = None
    action: str | None = None
    status: str | None = None
    diagnostic_code: str | None = None


class _Details(Struct, rename="camel"):
    timestamp: str | None = None
    bounce_type: str | None = None
    bounce_sub_type: str | None = None
    bounced_recipients: list[_Recipient] = []
    complained_recipients: list[_Recipient] = []
    recipients: list[str] = []  # Of a delivery.
    complaint_feedback_type: str | None = None
    complaint_sub_type: str | None = None
    reason: str | None = None


class _Event(Struct, rename="camel"):
    mail: _Mail
    event_type: str | None = None  # From a configuration set.
    notification_type: str | None = None  # From an identity.
    delivery: _Details | None = None
    bounce: _Details | None = None
    complaint: _Details | None = None
    reject: _Details | None = None


class Ses(HostedMail[Options]):
    options_type = Options
    takes_mime = True

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        stand_in = self.endpoint or None
        self.endpoint = stand_in or amazon_url("email", options.region)
        self._signer = AwsSigner("ses", options)
        topics = [options.topic_arn] if isinstance(options.topic_arn, str) else options.topic_arn
        links = transport_for(context, options.ca_file if stand_in else None, guarded=True)
        self._sns = Subscriber(topics, stand_in, links, context.clock)

    def credentials(self) -> list[str]:
        return [*super().credentials(), *self._signer.secrets]

    async def send_mail(self, mail: Mail, message: Message) -> Outcome:
        if failure := await self._signer.find_credentials(self.context.settings.timeout):
            return failure
        url, body = f"{self.endpoint}/v2/email/outbound-emails", msgspec.json.encode(self._request(mail))
        reply = await self.transport.post(url, self._signer.sign(url, body), body)
        if isinstance(reply, Outcome):
            return reply
        if not reply.ok:
            return self._refusal(reply, mail)
        # Only a configuration set's events echo our tag.
        answer = None if self.options.configuration_set else reply.json(_Answer)
        return Outcome("accepted", reference=answer.id) if answer else ACCEPTED

    async def receipts(self, callback: Callback) -> list[Receipt]:
        if not self.options.topic_arn:
            raise not_set_up(self.context, "topic_arn")
        published = await self._sns.read(callback.body)
        event = read_json(published, _Event) if published else None  # SES's set-up notice is plain text.
        return _report(event) if event else []

    async def close(self) -> None:
        await super().close()
        await self._sns.close()

    def _request(self, mail: Mail) -> dict[str, Any]:
        groups = {"ToAddresses": [mail.to], "CcAddresses": mail.cc, "BccAddresses": mail.bcc}
        request: dict[str, Any] = {
            "FromEmailAddress": format_mailbox(mail.sender),
            "Destination": {name: [each.address for each in group] for name, group in groups.items() if group},
            "Content": {"Raw": {"Data": assemble(mail, self.context.clock.now())}},
            "EmailTags": [{"Name": DELIVERY_TAG, "Value": mail.id}],
        }
        if self.options.configuration_set:
            request["ConfigurationSetName"] = self.options.configuration_set
        return request

    def _refusal(self, reply: Reply, mail: Mail) -> Outcome:
        answer = reply.json(_Answer) or _Answer()
        # Written as namespace#Name:url, of which only the name is always there.
        name = (reply.headers.get("x-amzn-errortype") or answer.kind).partition(":")[0].rpartition("#")[2]
        text = answer.message or answer.Message or reply.text
        verdict = _VERDICTS.get(name.removesuffix("Exception"))
        # In the sandbox, the recipient too must be an identity that is verified and that we may use.
        if name.startswith("AccessDenied") or (name == "MessageRejected" and "not verified" in text):
            verdict = "restricted" if mail.blames_recipient(text) else "misconfigured"
        outcome = reply.outcome(self.context.clock.now(), verdict, f"{name}: {text}" if name else text)
        if outcome.verdict == "throttled" and "daily" in text.lower():
            return Outcome("throttled", outcome.detail, retry_after=_QUOTA_WAIT)
        return outcome


def _report(event: _Event) -> list[Receipt]:
    details = event.bounce or event.complaint or event.delivery or event.reject or _Details()
    recipients = details.bounced_recipients or details.complained_recipients or [*map(_Recipient, details.recipients)]
    if len(event.mail.destination) <= 1:  # A bounce may name the address that it was forwarded to.
        only = next(iter(recipients), _Recipient())
        recipients = [replace(only, email_address=next(iter(event.mail.destination), None))]
    return [receipt for each in recipients or [_Recipient()] if (receipt := _receipt(event, details, each))]


def _receipt(event: _Event, details: _Details, recipient: _Recipient) -> Receipt | None:
    opt_out = _opt_out(details)
    meaning = "failed" if opt_out else _meaning(event.event_type or event.notification_type, details, recipient)
    if meaning is None:
        return None
    delivery = next(iter(event.mail.tags.get(DELIVERY_TAG, [])), None)
    return Receipt(
        event=meaning,
        delivery=delivery,
        reference=None if delivery else event.mail.message_id,
        address=recipient.email_address,
        detail=recipient.diagnostic_code or details.bounce_sub_type or details.complaint_sub_type or details.reason,
        at=from_rfc3339(details.timestamp),
        suppress=opt_out,
    )


def _opt_out(details: _Details) -> OptOut | None:
    """SES takes mail for someone who said no earlier, does not send it, and reports a complaint or a bounce."""
    if details.complaint_sub_type in _ON_A_LIST:
        return "complained"
    return "unsubscribed" if details.bounce_sub_type == "UnsubscribedRecipient" else None


def _meaning(kind: str | None, details: _Details, recipient: _Recipient) -> ReceiptEvent | None:
    match kind:
        case "Delivery":
            return "delivered"
        case "Reject":
            return "failed"
        case "Complaint" if details.complaint_feedback_type not in _NO_COMPLAINT:
            return "complained"
        case "Bounce":
            return _bounce(details, recipient)
    return None


def _bounce(bounce: _Details, recipient: _Recipient) -> ReceiptEvent | None:
    if bounce.bounce_sub_type == "EmailValidationSuppressed":  # SES guessed at the address, and never tried it.
        return "failed"
    if bounce.bounce_type == "Permanent":
        return "bounced"
    if bounce.bounce_sub_type == "MailboxFull":
        return "soft_bounced"
    if bounce.bounce_sub_type in _ABOUT_THE_CONTENT:
        return "failed"
    # An out-of-office reply arrives as a bounce too, but with no report of a failure in it.
    if recipient.action not in (None, "failed") or not (recipient.status or "").startswith(("4", "5")):
        return None
    return sort_soft_bounce(recipient.status or "")
