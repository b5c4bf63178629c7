"""SMS and WhatsApp through Twilio's Messages API."""

import hmac
import re
from base64 import b64encode
from functools import partial
from typing import Annotated
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from tidings.model.addresses import WHATSAPP
from tidings.model.messages import Message, OptOut, Outcome, Receipt, ReceiptEvent, Verdict
from tidings.model.problems import Unauthorized
from tidings.model.templates import Content
from tidings.model.time import SECOND
from tidings.providers.base import Callback, Context
from tidings.providers.callbacks import basic, form_fields, not_set_up, same
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.replies import ACCEPTED, Reply
from tidings.providers.sms.texts import FORM, about_number, as_address, encode_form, read_reply, receipt_url

_OPTED_OUT = 21610
_NOT_A_MOBILE = (21211, 21614, 21635)
# A premium number, a region that is turned off, one that our sender has no route to, a sandbox or a trial.
_RESTRICTED = (21268, 21408, 21608, 21612, 63015, 572002)
_ACCOUNT = (10001, 10002, 20003, 20005, 20006, 20008, 20403, 20404, 21609, 30002, 30037)  # Or the callback's URL.
_SENDER = (21212, 21267, 21601, 21603, 21606, 21607, 21616, 21657, 21659, 21660, 21661, 21663, 63007)
_SERVICE = (21701, 21702, 21704, 21705, 21709, 21711, 21790)  # A Messaging Service.
_UNREGISTERED = (30032, 30033, 30034, 30035)
_OURS = _ACCOUNT + _SENDER + _SERVICE + _UNREGISTERED
_TOO_MANY = (20429, 21611, 30001, 30022, 30454, 63018, 63038)
# These may be about all recipients or about one country's, so they neither fail a text nor pause the others.
_NO_SENDER_IN_POOL = 21703
_NOT_FROM_A_SHORT_CODE = (21606, 21659)
_NOT_FOUND = 20404  # The account, or else the approved template that one message names.
_NOT_ON_WHATSAPP = (63003, 63024)  # They may yet install it, or accept its terms.
_OUTSIDE_THE_WINDOW = 63016
_NO_MORE_MARKETING = 63050
_ON_WHATSAPP = "whatsapp:"  # Before a number.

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
    **dict.fromkeys(_NOT_ON_WHATSAPP, "soft_bounced"),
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
    channels = frozenset({"sms", WHATSAPP})
    default_endpoint = "https://api.twilio.com"

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._url = f"{self.endpoint}/2010-04-01/Accounts/{options.account_sid}/Messages.json"
        login = basic(options.api_key or options.account_sid, options.api_secret or options.auth_token or "")
        self._headers = FORM | {"authorization": login}

    async def send(self, message: Message) -> Outcome:
        callback, sender = self._callback_url(message), message.content.sender or self.options.sender
        prefix = _ON_WHATSAPP if message.channel == WHATSAPP else ""
        if prefix and as_address(message.to) != message.to:  # A reply of STOP would not be matched to it.
            return Outcome("rejected", "The address for WhatsApp must be written like +12025550142. Save it again.")
        form = {
            "To": prefix + message.to,
            "From": sender and prefix + sender.removeprefix(_ON_WHATSAPP),
            "MessagingServiceSid": self.options.messaging_service_sid,
            **_words(message.content),
            "StatusCallback": callback,
            "ValidityPeriod": self._validity(message),
        }
        reply = await self.transport.post(self._url, self._headers, encode_form(form))
        if isinstance(reply, Outcome):
            return reply
        if not reply.ok:
            return self._refusal(reply, message.content, sender or "")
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
        number, channel = _number(fields.get("From", ""))
        replies = read_reply(number, meant if meant in _OPT_OUT_TYPES else fields.get("Body", ""))
        return [replace(each, channel=channel) for each in replies]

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

    def _refusal(self, reply: Reply, content: Content, sender: str) -> Outcome:
        now = self.context.clock.now()
        if (error := reply.json(_Error)) is None:
            return reply.outcome(now)
        abroad = error.code in _NOT_FROM_A_SHORT_CODE and _SHORT_CODE.fullmatch(sender)
        # What one template names wrongly must not stop the messages of all the others.
        its_own = (content.sender and error.code in _SENDER) or (content.content_sid and error.code == _NOT_FOUND)
        verdict = "deferred" if abroad or its_own else _VERDICTS.get(error.code)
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


def _words(content: Content) -> dict[str, str | None]:
    if not content.content_sid:
        return {"Body": content.text or ""}
    # WhatsApp refuses a value that has a line break, a tab or a long run of spaces.
    values = {name: " ".join(value.split()) for name, value in (content.content_variables or {}).items()}
    variables = msgspec.json.encode(values).decode() if values else None
    return {"ContentSid": content.content_sid, "ContentVariables": variables}


def _number(party: str) -> tuple[str, str | None]:
    """Also its channel, unless that is SMS."""
    return party.removeprefix(_ON_WHATSAPP), WHATSAPP if party.startswith(_ON_WHATSAPP) else None


def _spellings(url: str) -> list[str]:
    """Twilio signs the URL sometimes with its port and sometimes without."""
    parts = urlsplit(url)
    usual_port = 443 if parts.scheme == "https" else 80
    other = parts.netloc.rpartition(":")[0] if parts.port else f"{parts.netloc}:{usual_port}"
    urls = [url, parts._replace(netloc=other).geturl()]
    return urls + [each + _RETRY_CALLBACK for each in urls]  # The fragment never reaches us, signed or not.


def _report(fields: dict[str, str], delivery: str | None) -> list[Receipt]:
    status, reference = fields["MessageStatus"], None if delivery else fields.get("MessageSid")
    number, channel = _number(fields.get("To", ""))
    receipt = partial(Receipt, delivery=delivery, reference=reference, address=as_address(number))
    if status in ("delivered", "read"):
        return [receipt(event="delivered")]
    if status not in ("undelivered", "failed", "canceled"):
        return []
    given = fields.get("ErrorCode", "")
    code = int(given) if given.isdecimal() else 0
    detail = f"Twilio reports {status}" + (f", error {code}" if code else "")
    if code == _OUTSIDE_THE_WINDOW:
        detail = f"Plain `text` goes only within 24 hours of the recipient's last message. Use `content_sid`. {detail}"
    suppress: OptOut | None = "unsubscribed" if code == _NO_MORE_MARKETING else None
    failure = receipt(event=_EVENTS.get(code, "failed"), detail=detail, suppress=suppress)
    opt_out = about_number(number, "unsubscribed", detail) if code == _OPTED_OUT else []
    return [failure, *(replace(each, channel=channel) for each in opt_out)]
