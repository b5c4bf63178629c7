"""Expo's push service. It answers a send with a ticket, and must be asked later for that ticket's receipt."""

import re
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Struct, field

from tidings.model.messages import Message, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.templates import Content
from tidings.model.time import MINUTE, Instant
from tidings.providers.base import Context
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.replies import Reply
from tidings.providers.push import payloads
from tidings.rendering import RenderError, fit_push

EXPO_TOKEN = re.compile(r"Expo(nent)?PushToken\[.+\]|[0-9A-Za-z]{8}(-[0-9A-Za-z]{4}){3}-[0-9A-Za-z]{12}")

# Apple and Google take 4,096 bytes, which must also hold what Expo adds, such as the project's name and id.
MAX_PAYLOAD = 3700

# Each is about one app's key at Apple or at Google, so pushes to its other platform, and to other apps, go on.
_CREDENTIALS = ("InvalidCredentials", "MismatchSenderId")
_VERDICTS: dict[str, Verdict] = {
    "DeviceNotRegistered": "gone",
    "MessageRateExceeded": "deferred",  # To this one device.
    "ExpoError": "temporary",
    "UNAUTHORIZED": "misconfigured",
    "TOO_MANY_REQUESTS": "throttled",
    **dict.fromkeys(_CREDENTIALS, "restricted"),
}
_EVENTS: dict[str, ReceiptEvent] = {
    "DeviceNotRegistered": "bounced",
    **dict.fromkeys(("MessageRateExceeded", "ExpoError", *_CREDENTIALS), "deferred"),
}
_FIXES = {
    "UNAUTHORIZED": "Check `access_token`.",
    **dict.fromkeys(_CREDENTIALS, "Check the app's push keys with `eas credentials`."),
}


class Options(HostedOptions, kw_only=True):
    access_token: str | None = None


class _Details(Struct):
    error: str | None = None


class _Ticket(Struct):
    """A receipt has the same shape, without the id."""

    status: str
    id: str | None = None
    message: str = ""
    details: _Details | None = None

    @property
    def code(self) -> str:
        return (self.details and self.details.error) or ""


class _Error(Struct):
    code: str = ""
    message: str = ""


class _Tickets(Struct):
    tickets: list[_Ticket] = field(default_factory=list, name="data")
    errors: list[_Error] = []


class _Receipts(Struct):
    data: dict[str, _Ticket]


class Expo(Hosted[Options]):
    options_type = Options
    channels = frozenset({"push"})
    platforms = frozenset({"expo"})
    default_endpoint = "https://exp.host"
    poll_after = 15 * MINUTE  # As Expo advises.

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        login = {"authorization": f"Bearer {options.access_token}"} if options.access_token else {}
        self._headers = {"content-type": "application/json", "accept": "application/json"} | login

    async def send(self, message: Message) -> Outcome:
        now = self.context.clock.now()
        try:
            body = fit_push(message.content, partial(_request, message, now), MAX_PAYLOAD)
        except RenderError as error:
            return Outcome("rejected", error.detail)
        reply = await self.transport.post(f"{self.endpoint}/--/api/v2/push/send", self._headers, body)
        return reply if isinstance(reply, Outcome) else _judge(reply, now)

    async def poll(self, references: Sequence[str]) -> dict[str, Receipt | None] | Outcome:
        body = msgspec.json.encode({"ids": references})
        reply = await self.transport.post(f"{self.endpoint}/--/api/v2/push/getReceipts", self._headers, body)
        if isinstance(reply, Outcome):
            return reply
        if reply.oversized and len(references) > 1:  # Errors are long, and many together pass what is read of a reply.
            return await self._poll_by_halves(references)
        if not reply.ok or (receipts := reply.json(_Receipts)) is None:
            return reply.outcome(self.context.clock.now(), "temporary")
        return {id: _report(receipt) for id, receipt in receipts.data.items()}

    async def _poll_by_halves(self, references: Sequence[str]) -> dict[str, Receipt | None] | Outcome:
        middle = len(references) // 2
        if isinstance(first := await self.poll(references[:middle]), Outcome):
            return first
        second = await self.poll(references[middle:])
        return first if isinstance(second, Outcome) else first | second


def _request(message: Message, now: Instant, content: Content) -> bytes:
    silent, data = payloads.is_silent(content), payloads.app_data(content)
    # Expo's `default` is normal on Android and high on iOS, which is right for a badge or a sound alone.
    usual = "normal" if message.priority == "bulk" or (content.badge is None and not content.sound) else "default"
    fields = payloads.given(
        to=message.to,
        **payloads.alert(content),
        subtitle=content.subtitle,
        data=data or None,
        sound=content.sound,
        badge=content.badge,
        channelId=content.android_channel,
        richContent=content.image and {"image": content.image},
        mutableContent=True if content.image else None,
        priority="high" if payloads.is_urgent(message) else usual,
        ttl=None if message.expires_at is None else payloads.seconds_to_live(message, now),
        collapseId=message.collapse_key and payloads.collapse_id(message.collapse_key),
        tag=None if silent else payloads.tag(message),
        _contentAvailable=True if silent and data else None,
    )
    return msgspec.json.encode([fields])


def _judge(reply: Reply, now: Instant) -> Outcome:
    """An error about the message comes with a 200, in its ticket."""
    answer = reply.json(_Tickets) or _Tickets()
    if answer.errors:
        error = answer.errors[0]
        verdict = _VERDICTS.get(error.code, "temporary" if reply.ok else None)
        return reply.outcome(now, verdict, _cause(error.code, error.message))
    if not reply.ok:
        return reply.outcome(now)
    if not answer.tickets:
        return reply.outcome(now, "unsure", "The reply holds no ticket.")
    ticket = answer.tickets[0]
    if ticket.status == "ok":
        return Outcome("accepted", reference=ticket.id)
    return Outcome(_VERDICTS.get(ticket.code, "rejected"), _cause(ticket.code, ticket.message))


def _report(receipt: _Ticket) -> Receipt | None:
    """`ok` says only that Apple or Google took it, which is what `sent` means for their own adapters."""
    if receipt.status == "ok":
        return None
    return Receipt(event=_EVENTS.get(receipt.code, "failed"), detail=_cause(receipt.code, receipt.message))


def _cause(code: str, message: str) -> str:
    return " ".join(filter(None, (code and f"{code}.", _FIXES.get(code), message))) or "Expo gave no reason."
