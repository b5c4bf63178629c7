"""SMS through Twilio's Messages API."""

import hmac
import re
from base64 import b64encode
from functools import partial
from typing import Annotated
from urllib.parse import urlencode, urlsplit

from msgspec import Meta, Struct, field

from tidings.model.messages import Message, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.problems import Unauthorized
from tidings.model.time import SECOND
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import basic, form_fields, not_set_up, same
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.replies import ACCEPTED, Reply
from tidings.providers.sms.texts import FORM, about_number, as_address, encode_form, read_reply, receipt_url

_OPTED_OUT = 21610
_NOT_A_MOBILE = (21211, 21614, 21635)
# A premium number, a region that is turned off, one that our sender has no route to, or a trial's limits.
_RESTRICTED = (21268, 21408, 21608, 21612, 572002)
_ACCOUNT = (10001, 10002, 20003, 20005, 20006, 20008, 20403, 20404, 21609, 30002, 30037)  # Or the callback's URL.
_SENDER = (21212, 21267, 21601, 21603, 21606, 21607, 21616, 21657, 21659, 21660, 21661, 21663)
_SERVICE = (21701, 21702, 21704, 21705, 21709, 21711, 21790)  # A Messaging Service.
_UNREGISTERED = (30032, 30033, 30034, 30035)
_OURS = _ACCOUNT + _SENDER + _SERVICE + _UNREGISTERED
_TOO_MANY = (20429, 21611, 30001, 30022, 30454, 63038)
# These may be about all recipients or about one country's, so they neither fail a text nor pause the others.
_NO_SENDER_IN_POOL = 21703
_NOT_FROM_A_SHORT_CODE = (21606, 21659)

# Any other code goes by its HTTP status, which makes a 400 such as 21602 or 21617 `rejected`.
_VERDICTS: dict[int, Verdict] = {
    _OPTED_OUT: "gone",  # Twilio blocks per sender, so failing over would defeat the opt-out.
    _NO_SENDER_IN_POOL: "deferred",
    **dict.fromkeys(_NOT_A_MOBILE, "gone"),
    **dict.fromkeys(_RESTRICTED, "restricted"),
    **dict.fromkeys(_OURS, "misconfigured"),
    **dict.fromkeys(_TOO_MANY, "throttled"),
}
# Any other code, such as 30004 (blocked), 30007 (filtered) or 30036 (expired), is `failed`.
_EVENTS: dict[int, ReceiptEvent] = {
    **dict.fromkeys(_NOT_A_MOBILE, "bounced"),
    **dict.fromkeys((30005, 30006), "soft_bounced"),  # Carriers also say these of numbers that work.
    **dict.fromkeys((30003, 30008, 30017, *_TOO_MANY), "deferred"),  # These may pass.
    **dict.fromkeys((_NO_SENDER_IN_POOL, *_RESTRICTED, *_OURS), "deferred"),  # Another account may take these.
}
_SHORT_CODE = re.compile(r"[0-9]{3,8}")
_OPT_OUT_TYPES = ("STOP", "START")
_RETRY_CALLBACK = "#rc=3&rp=all"  # By default Twilio repeats a callback once, and never after a 5xx.
_SHORTEST_VALIDITY, _LONGEST_VALIDITY = 5, 36_000  # Seconds.


class Options(HostedOptions, kw_only=True):
    account_sid: Annotated[str, Meta(pattern=r"^AC[0-9A-Za-z]+$")]
    auth_token: str | None = None
    api_key: str | None = None
    api_secret: str | None = None
    sender: str | None = field(default=None, name="from")
    messaging_service_sid: str | None = None
    signing_secret: str | None = None  # Of a shared key, where the account signs callbacks with one.

    def __post_init__(self) -> None:
        if bool(self.api_key) != bool(self.api_secret) or not (self.auth_token or self.api_key):
            raise ValueError("Give `auth_token`, or `api_key` with `api_secret`")
        if not (self.sender or self.messaging_service_sid):
            raise ValueError("Give `from` or `messaging_service_sid`")


class _Created(Struct):
    sid: str


class _Error(Struct):
    code: int
    message: str = ""


class Twilio(Hosted[Options]):
    options_type = Options
    channels = frozenset({"sms"})
    default_endpoint = "https://api.twilio.com"

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._url = f"{self.endpoint}/2010-04-01/Accounts/{options.account_sid}/Messages.json"
        login = basic(options.api_key or options.account_sid, options.api_secret or options.auth_token or "")
        self._headers = FORM | {"authorization": login}

    async def send(self, message: Message) -> Outcome:
        callback, sender = self._callback_url(message), message.content.sender or self.options.sender
        form = {
            "To": message.to,
            "From": sender,
            "MessagingServiceSid": self.options.messaging_service_sid,
            "Body": message.content.text or "",
            "StatusCallback": callback,
            "ValidityPeriod": self._validity(message),
        }
        reply = await self.transport.post(self._url, self._headers, encode_form(form))
        if isinstance(reply, Outcome):
            return reply
        if not reply.ok:
            return self._refusal(reply, sender or "")
        created = None if callback else reply.json(_Created)
        return Outcome("accepted", reference=created.sid) if created else ACCEPTED

    async def receipts(self, callback: Callback) -> list[Receipt]:
        pairs = form_fields(callback.body)
        self._verify(callback, pairs)
        fields = dict(pairs)
        if fields.get("MessageStatus", "received") != "received":
            return _report(fields, dict(form_fields(urlsplit(callback.url).query)).get("delivery"))
        # Advanced Opt-Out knows keywords in other languages, and says what they meant.
        meant = fields.get("OptOutType")
        return read_reply(fields.get("From", ""), meant if meant in _OPT_OUT_TYPES else fields.get("Body", ""))

    def _callback_url(self, message: Message) -> str | None:
        """Twilio echoes no field of ours, but it signs the URL that it calls."""
        if not (url := receipt_url(message)) or not (self.options.auth_token or self.options.signing_secret):
            return None
        return f"{url}?{urlencode({'delivery': message.id})}{_RETRY_CALLBACK}"

    def _validity(self, message: Message) -> int | None:
        if message.expires_at is None:
            return None
        left = (message.expires_at - self.context.clock.now()) // SECOND
        return min(max(left, _SHORTEST_VALIDITY), _LONGEST_VALIDITY)

    def _refusal(self, reply: Reply, sender: str) -> Outcome:
        now = self.context.clock.now()
        if (error := reply.json(_Error)) is None:
            return reply.outcome(now)
        abroad = error.code in _NOT_FROM_A_SHORT_CODE and _SHORT_CODE.fullmatch(sender)
        verdict = "deferred" if abroad else _VERDICTS.get(error.code)
        return reply.outcome(now, verdict, f"error {error.code}: {error.message}")

    def _verify(self, callback: Callback, fields: list[tuple[str, str]]) -> None:
        shared = "HMAC_SHA256" in callback.headers.get("x-twilio-webhooks-signature-settings", "").upper()
        option, digest = ("signing_secret", "sha256") if shared else ("auth_token", "sha1")
        if not (key := getattr(self.options, option)):
            raise not_set_up(self.context, option)
        signed = "".join(name + value for name, value in sorted(set(fields)))
        given = callback.headers.get("x-twilio-signature", "")
        for url in _spellings(callback.url):
            signature = hmac.digest(key.encode(), (url + signed).encode(errors="replace"), digest)
            if same(given, b64encode(signature).decode()):
                return
        raise Unauthorized(f"X-Twilio-Signature does not match. Check `{option}` and `server.public_url`.")


def _spellings(url: str) -> list[str]:
    """Twilio signs the URL sometimes with its port and sometimes without."""
    parts = urlsplit(url)
    usual_port = 443 if parts.scheme == "https" else 80
    other = parts.netloc.rpartition(":")[0] if parts.port else f"{parts.netloc}:{usual_port}"
    urls = [url, parts._replace(netloc=other).geturl()]
    return urls + [each + _RETRY_CALLBACK for each in urls]  # The fragment never reaches us, signed or not.


def _report(fields: dict[str, str], delivery: str | None) -> list[Receipt]:
    status, reference = fields["MessageStatus"], None if delivery else fields.get("MessageSid")
    receipt = partial(Receipt, delivery=delivery, reference=reference, address=as_address(fields.get("To", "")))
    if status in ("delivered", "read"):
        return [receipt(event="delivered")]
    if status not in ("undelivered", "failed", "canceled"):
        return []
    given = fields.get("ErrorCode", "")
    code = int(given) if given.isdecimal() else 0
    detail = f"Twilio reports {status}" + (f", error {code}" if code else "")
    failure = receipt(event=_EVENTS.get(code, "failed"), detail=detail)
    opt_out = about_number(fields.get("To", ""), "unsubscribed", detail) if code == _OPTED_OUT else []
    return [failure, *opt_out]
