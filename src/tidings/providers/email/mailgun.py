"""Email through Mailgun's API, with receipts from its webhooks."""

import hmac
import re
import secrets
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from tidings.model.messages import Message, OptOut, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.problems import Malformed, Unauthorized
from tidings.model.time import HOUR, SECOND
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import basic, check_fresh, from_seconds, not_set_up, read_json, same
from tidings.providers.email.hosted_mail import DELIVERY_TAG, HostedMail, MailOptions
from tidings.providers.email.mail import Mail
from tidings.providers.email.mime import assemble
from tidings.providers.email.smtp_replies import sort_bounce
from tidings.providers.http.replies import ACCEPTED, Reply

_ENDPOINTS = {"us": "https://api.mailgun.net", "eu": "https://api.eu.mailgun.net"}
_RETRIED_FOR = 8 * HOUR
# Mailgun's errors have no codes, and the same words come with a 400 or a 403. The first that is found decides.
_VERDICTS: dict[str, Verdict] = {
    "for test purposes only": "restricted",  # A sandbox or a free account, which writes only to listed addresses.
    "limit exceeded": "throttled",
    "on probation": "throttled",
    "not allowed to send": "misconfigured",
}
_FIXES = {401: "Check `api_key` and `region`. ", 404: "Check `domain` and `region`. "}
_EVENTS: dict[str, ReceiptEvent] = {
    "delivered": "delivered",
    "complained": "complained",
    "unsubscribed": "unsubscribed",
    "rejected": "failed",
}
_OPT_OUTS: dict[str, OptOut] = {"suppress-complaint": "complained", "suppress-unsubscribe": "unsubscribed"}
_OUR_MESSAGE_ID = re.compile(r"<?(dlv_\w+)@")


class Options(MailOptions, kw_only=True):
    api_key: str
    domain: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$")] | None = None
    region: Literal["us", "eu"] = "us"
    webhook_signing_key: str | None = None


class _Answer(Struct):
    id: str = ""
    message: str = ""


class _Signature(Struct):
    timestamp: str | int
    token: str
    signature: str


class _Signed(Struct):
    signature: _Signature


class _Status(Struct, rename="kebab"):
    code: int | str | None = None
    enhanced_code: str | None = None
    message: str | None = None
    description: str | None = None


class _Headers(Struct, rename="kebab"):
    message_id: str | None = None


class _Mail(Struct):
    headers: _Headers | None = None


class _Reject(Struct):
    reason: str | None = None


class _Event(Struct, rename="kebab"):
    event: str
    timestamp: Annotated[float, Meta(ge=0, le=1e11)] = 0
    recipient: str | None = None
    severity: str | None = None
    reason: str | None = None
    message: _Mail | None = None
    user_variables: dict[str, Any] | list[Any] | None = None  # With none, it may be an empty list.
    delivery_status: _Status | None = None
    reject: _Reject | None = None


class _Posted(Struct):
    event: _Event = field(name="event-data")


class Mailgun(HostedMail[Options]):
    options_type = Options

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self.endpoint = self.endpoint or _ENDPOINTS[options.region]
        self._url = f"{self.endpoint}/v3/{options.domain or self._composer.sender.domain}/messages.mime"
        self._login = basic("api", options.api_key)

    async def send_mail(self, mail: Mail, message: Message) -> Outcome:
        """Whole, as over SMTP. Given the fields, Mailgun would garble some names and rename inline images."""
        boundary = secrets.token_hex(16)
        headers = {"authorization": self._login, "content-type": f"multipart/form-data; boundary={boundary}"}
        body = _form(mail, assemble(mail, self.context.clock.now()), boundary)
        reply = await self.transport.post(self._url, headers, body)
        return reply if isinstance(reply, Outcome) else self._judge(reply)

    async def receipts(self, callback: Callback) -> list[Receipt]:
        nonce = self._verify(callback.body)
        if (posted := read_json(callback.body, _Posted)) is None:
            raise Malformed("`event-data` must be one of Mailgun's events.")
        return _report(posted.event, nonce)

    def _judge(self, reply: Reply) -> Outcome:
        now, answer = self.context.clock.now(), reply.json(_Answer) or _Answer()
        if reply.ok and answer.id:
            return ACCEPTED
        if reply.ok and "Magnificent API" in reply.text:  # Its greeting, which is how it answers at a wrong path.
            return reply.outcome(now, "misconfigured", "This is not the URL of Mailgun's API. Check `endpoint`.")
        if reply.ok:
            return reply.outcome(now, "unsure", "The reply could not be read.")
        text = answer.message or reply.text
        verdict = next((each for words, each in _VERDICTS.items() if words in text.lower()), None)
        return reply.outcome(now, verdict if reply.status < 500 else None, _FIXES.get(reply.status, "") + text)

    def _verify(self, body: bytes) -> str:
        """Returns the signed token. The signature does not cover the event, so each token may be used only once."""
        if not (key := self.options.webhook_signing_key):
            raise not_set_up(self.context, "webhook_signing_key")
        if (signed := read_json(body, _Signed)) is None:
            raise Unauthorized("The body has no `signature`. Use Mailgun's JSON webhooks, not the legacy ones.")
        timestamp, token = str(signed.signature.timestamp), signed.signature.token
        if not same(
            signed.signature.signature, hmac.digest(key.encode(), (timestamp + token).encode(), "sha256").hex()
        ):
            raise Unauthorized("`signature` does not match. Check `webhook_signing_key`, which is not the API key.")
        check_fresh(from_seconds(timestamp), self.context.clock.now(), _RETRIED_FOR)
        return token


def _form(mail: Mail, whole: bytes, boundary: str) -> bytes:
    """`to` lists all who are to get it, and changes no header."""
    fields = [*(("to", address) for address in (mail.to.address, *mail.copies)), (f"v:{DELIVERY_TAG}", mail.id)]
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields)
    head += f'{start}"message"; filename="message.mime"\r\nContent-Type: application/octet-stream\r\n\r\n'
    return b"".join((head.encode(), whole, f"\r\n--{boundary}--\r\n".encode()))


def _report(event: _Event, nonce: str) -> list[Receipt]:
    status = event.delivery_status or _Status()
    words = status.message or status.description or (event.reject and event.reject.reason) or event.reason or ""
    meaning, delivery = _meaning(event, status, words), _delivery_of(event)
    if meaning is None or delivery is None:
        return []
    return [
        Receipt(
            event=meaning,
            delivery=delivery,
            address=event.recipient,
            detail=None if meaning == "delivered" else words,
            at=int(event.timestamp * SECOND) or None,
            suppress=_OPT_OUTS.get(event.reason or ""),
            nonce=nonce,
        )
    ]


def _meaning(event: _Event, status: _Status, words: str) -> ReceiptEvent | None:
    if event.event != "failed":
        return _EVENTS.get(event.event)
    if event.severity != "permanent":  # Mailgun tries again by itself.
        return None
    if event.reason == "suppress-bounce":
        return "bounced"
    # It calls any last refusal a bounce, even one that is about our content or our reputation.
    return "failed" if event.reason in _OPT_OUTS else sort_bounce(status.enhanced_code or str(status.code), words)


def _delivery_of(event: _Event) -> str | None:
    """Complaints may come without our variable, but they quote the Message-ID that we gave the mail."""
    if isinstance(event.user_variables, dict) and isinstance(tag := event.user_variables.get(DELIVERY_TAG), str):
        return tag
    headers = event.message and event.message.headers
    ours = _OUR_MESSAGE_ID.match((headers and headers.message_id) or "")
    return ours[1] if ours else None
