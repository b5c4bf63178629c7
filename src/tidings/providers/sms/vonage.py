"""SMS through Vonage's SMS API."""

import hashlib
import hmac
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct, field

from tidings.model.messages import Message, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.problems import Unauthorized
from tidings.model.time import DAY, SECOND, Instant
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import basic, check_fresh, form_fields, from_seconds, not_set_up, read_json, same
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.replies import ACCEPTED, Reply
from tidings.providers.sms.texts import FORM, about_number, as_address, encode_form, read_reply, receipt_url
from tidings.rendering import fits_gsm

# The codes of a send and of a receipt overlap, and mean different things.
_VERDICTS: dict[int, Verdict] = {
    33: "gone",
    **dict.fromkeys((2, 3, 6, 12, 22), "rejected"),
    7: "rejected",  # The number is barred. It exists, and another provider should not go round the bar.
    29: "restricted",
    15: "deferred",  # A sender may be refused everywhere, or in one country, as a name is in North America.
    **dict.fromkeys((4, 8, 9, 11, 14, 23, 32), "misconfigured"),
    **dict.fromkeys((1, 10), "throttled"),
    5: "temporary",
}
_EVENTS: dict[str, ReceiptEvent] = {
    **dict.fromkeys(("3", "4"), "bounced"),
    **dict.fromkeys(("2", "7", "8"), "deferred"),
}
_OPTED_OUT = "9"
_SHORTEST_TTL, _LONGEST_TTL = 20 * SECOND, 7 * DAY
_LONGEST_CALLBACK = 100  # Vonage refuses the whole message over a longer one.
_RETRIED_FOR = DAY


class Options(HostedOptions, kw_only=True):
    api_key: str
    api_secret: str
    sender: str = field(name="from")
    signature_secret: str | None = None
    signature_method: Literal["md5hash", "md5", "sha1", "sha256", "sha512"] = "md5hash"  # The rest are HMAC.


class _Segment(Struct):
    status: int
    error: str = field(default="", name="error-text")


class _Answer(Struct):
    messages: list[_Segment]


class Vonage(Hosted[Options]):
    options_type = Options
    channels = frozenset({"sms"})
    default_endpoint = "https://rest.nexmo.com"

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._headers = FORM | {"authorization": basic(options.api_key, options.api_secret)}

    async def send(self, message: Message) -> Outcome:
        now, text = self.context.clock.now(), message.content.text or ""
        form = {
            "from": (message.content.sender or self.options.sender).removeprefix("+"),
            "to": message.to.removeprefix("+"),
            "text": text,
            "type": "text" if fits_gsm(text) else "unicode",
            "client-ref": message.id,
            "callback": self._callback_url(message),
            "ttl": _time_to_live(message, now),
        }
        reply = await self.transport.post(f"{self.endpoint}/sms/json", self._headers, encode_form(form))
        if isinstance(reply, Outcome):
            return reply
        return _judge(reply) if reply.ok else reply.outcome(now)

    async def receipts(self, callback: Callback) -> list[Receipt]:
        fields = _fields(callback)
        self._verify(fields)
        at = from_seconds(fields.get("timestamp", ""))
        check_fresh(at, self.context.clock.now(), _RETRIED_FOR)
        if "status" in fields:
            return _report(fields, at)
        if fields.get("concat") == "true":  # One part of a longer text, which may happen to be "end."
            return []
        return read_reply(fields.get("msisdn", ""), fields.get("text", ""), at)

    def _callback_url(self, message: Message) -> str | None:
        url = receipt_url(message)
        return url if url and self.options.signature_secret and len(url) <= _LONGEST_CALLBACK else None

    def _verify(self, fields: dict[str, str]) -> None:
        if not self.options.signature_secret:
            raise not_set_up(self.context, "signature_secret")
        secret, method = self.options.signature_secret.encode(), self.options.signature_method
        signed = "".join(
            f"&{name}={value.replace('&', '_').replace('=', '_')}"
            for name, value in sorted(fields.items())
            if name != "sig"
        ).encode(errors="replace")
        digest = hashlib.md5(signed + secret).digest() if method == "md5hash" else hmac.digest(secret, signed, method)
        if not same(fields.get("sig", "").lower(), digest.hex()):
            raise Unauthorized("`sig` does not match. Check `signature_secret` and `signature_method`.")


def _time_to_live(message: Message, now: Instant) -> int | None:
    if message.expires_at is None:
        return None
    return min(max(message.expires_at - now, _SHORTEST_TTL), _LONGEST_TTL)


def _judge(reply: Reply) -> Outcome:
    """Errors come with a 200 too, and each segment has a status of its own."""
    answer = read_json(reply.body, _Answer)
    if answer is None or not answer.messages:
        return Outcome("unsure", f"HTTP {reply.status}, with no status for the message: {reply.text}")
    refused = [segment for segment in answer.messages if segment.status]
    if not refused:
        return ACCEPTED
    detail = f"status {refused[0].status}: {refused[0].error}"
    if len(refused) < len(answer.messages):
        return Outcome("unsure", f"Only some segments left. The others got {detail}")
    return Outcome(_VERDICTS.get(refused[0].status, "temporary"), f"Vonage answered with {detail}")


def _fields(callback: Callback) -> dict[str, str]:
    """The account's settings decide between a query, a form and JSON."""
    query = dict(form_fields(urlsplit(callback.url).query))
    if not callback.body.lstrip().startswith(b"{"):
        return query | dict(form_fields(callback.body))
    posted = read_json(callback.body, dict[str, str | int | bool]) or {}
    return query | {name: each if isinstance(each, str) else str(each).lower() for name, each in posted.items()}


def _report(fields: dict[str, str], at: Instant | None) -> list[Receipt]:
    status, code, delivery = fields["status"], fields.get("err-code", ""), fields.get("client-ref")
    if not delivery or status not in ("delivered", "failed", "rejected", "expired"):
        return []
    receipt = partial(Receipt, delivery=delivery, address=as_address(fields.get("msisdn", "")), at=at)
    if status == "delivered":
        return [receipt(event="delivered")]
    detail = f"Vonage reports {status}, error {code}"
    failure = receipt(event=_EVENTS.get(code, "failed"), detail=detail)
    opt_out = about_number(fields.get("msisdn", ""), "unsubscribed", detail, at) if code == _OPTED_OUT else []
    return [failure, *opt_out]
