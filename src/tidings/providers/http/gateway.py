"""Any channel, through your own gateway: a signed POST out, and signed receipts back."""

from typing import Any, get_args

import msgspec

from tidings.config.settings import Url
from tidings.model.messages import Attachment, Message, Outcome, Receipt, ReceiptEvent
from tidings.model.parsing import Input, convert, decode
from tidings.model.problems import Invalid, Unauthorized
from tidings.model.standard_webhooks import Signer
from tidings.model.templates import Content
from tidings.model.time import Timestamp, to_instant, to_text
from tidings.model.users import Platform, WebPushKeys
from tidings.providers.base import MAIL_FEATURES, Callback, Context, Provider
from tidings.providers.hosted import transport_for
from tidings.providers.http import keepalive
from tidings.providers.http.guard import is_local

_EVENTS: dict[str, ReceiptEvent] = {f"message.{event}": event for event in get_args(ReceiptEvent)}
_ABOUT_AN_ADDRESS = ("unsubscribed", "resubscribed")
_encode = msgspec.json.Encoder().encode


class Options(Input):
    url: Url
    secret: str | list[str] | None = None
    headers: dict[str, str] = {}  # For a gateway that wants a key of its own.
    ca_file: str | None = None
    relays: bool | None = None  # Whether what it takes goes on to real people.


class _Data(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    notification: str
    user: str | None
    channel: str
    to: str
    content: Content
    unsubscribe_url: str | None
    attachments: list[Attachment] = []
    platform: Platform | None = None
    keys: WebPushKeys | None = None
    app: str | None = None
    collapse_key: str | None = None
    expires_at: str | None = None
    mime_base64: bytes | None = None
    tenant: str | None = None


class _Event(msgspec.Struct):
    type: str
    data: Any = None
    timestamp: Timestamp | None = None


class _Report(msgspec.Struct):
    id: str | None = None
    to: str | None = None
    detail: str | None = None


class Http(Provider[Options]):
    options_type = Options
    mail_features = MAIL_FEATURES

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._signer = None if options.secret is None else Signer(options.secret)
        self._headers = {"content-type": "application/json"} | {
            name.lower(): value for name, value in options.headers.items()
        }
        self._transport = (
            keepalive.KeepAlive(options.url, context.settings.timeout)
            if keepalive.suits(options.url) and not context.guarded
            else transport_for(context, options.ca_file)
        )

    @property
    def leaves_machine(self) -> bool:
        return not is_local(self.options.url) if self.options.relays is None else self.options.relays

    def credentials(self) -> list[str]:
        # An echo may drop the scheme of "Bearer abc".
        return [
            *super().credentials(),
            *(value.rpartition(" ")[2] for value in self.options.headers.values()),
        ]

    def pack(self, message: Message) -> tuple[dict[str, str], bytes]:
        now = self.context.clock.now()
        body = _encode({"type": "message.send", "timestamp": to_text(now), "data": _data(message)})
        identity = self._signer.headers(message.id, body, now) if self._signer else {"webhook-id": message.id}
        return self._headers | identity, body

    async def send(self, message: Message) -> Outcome:
        headers, body = message.packed or self.pack(message)
        reply = await self._transport.post(self.options.url, headers, body)
        if isinstance(reply, Outcome):
            return reply
        return reply.outcome(self.context.clock.now(), "gone" if reply.status == 410 else None)

    async def receipts(self, callback: Callback) -> list[Receipt]:
        if self._signer is None:
            raise Unauthorized(f"Set `providers.{self.context.name}.secret` to take receipts.")
        self._signer.verify(callback.headers, callback.body, self.context.clock.now())
        posted = decode(callback.body, _Event)
        if (event := _EVENTS.get(posted.type)) is None:
            return []  # A gateway may report more than we follow, such as opens.
        report = convert(posted.data, _Report, "data")
        if not report.id and not (report.to and event in _ABOUT_AN_ADDRESS):
            raise Invalid("`data.id` is missing. Set it to the id of the delivery.")
        at = to_instant(posted.timestamp) if posted.timestamp else None
        return [Receipt(event=event, delivery=report.id or None, address=report.to, detail=report.detail, at=at)]

    async def close(self) -> None:
        await self._transport.close()


def _data(message: Message) -> _Data:
    return _Data(
        message.id,
        message.notification,
        message.user,
        message.channel,
        message.to,
        message.content,
        message.unsubscribe_url,
        message.attachments,
        message.platform,
        message.keys,
        message.app,
        message.collapse_key,
        None if message.expires_at is None else to_text(message.expires_at),
        message.mime,
        message.tenant,
    )
