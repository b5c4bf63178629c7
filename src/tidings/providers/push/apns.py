"""Apple Push Notification service, over HTTP/2 with token authentication."""

import re
from hashlib import blake2b
from typing import Annotated
from uuid import UUID

import jwt
import msgspec

from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.model.time import HOUR, MINUTE, SECOND, Duration, Instant
from tidings.providers.base import Context
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.first_stream import FirstStream
from tidings.providers.http.replies import ACCEPTED, Reply
from tidings.providers.http.transport import Transport
from tidings.providers.keys import load_p256, text_or_file
from tidings.providers.push.payloads import app_data, apple_alert, apple_extras, apple_headers, given, is_silent
from tidings.rendering import RenderError, fit_push

PRODUCTION = "https://api.push.apple.com"
SANDBOX = "https://api.sandbox.push.apple.com"
MAX_PAYLOAD = 4096

# Apple refuses a token after 60 minutes, and a new one within 20 of the last.
_RENEW_AFTER = 45 * MINUTE
_NOT_BEFORE = 20 * MINUTE

_DEVICE_TOKEN = re.compile(r"[\w-]+", re.ASCII)
_VERDICTS: dict[str, Verdict] = {
    # Neither drops the token: one wrong setting would erase them all. Another app's provider may take it.
    "BadDeviceToken": "restricted",
    "DeviceTokenNotForTopic": "restricted",
    "BadTopic": "misconfigured",
    "MissingTopic": "misconfigured",
    "TopicDisallowed": "misconfigured",
    "TooManyProviderTokenUpdates": "misconfigured",
    "TooManyRequests": "deferred",  # To this one device.
    "IdleTimeout": "temporary",
}
_FIXES = {
    "BadDeviceToken": "The token is malformed, or `sandbox` does not match the app's build.",
    "DeviceTokenNotForTopic": "The token belongs to another app than `topic`.",
    "BadTopic": "Set `topic` to the app's bundle id.",
    "TopicDisallowed": "This key may not push to `topic`.",
    "InvalidProviderToken": "Check that `key_id` and `team_id` belong to the key.",
    "ExpiredProviderToken": "Check this machine's clock.",
    "BadEnvironmentKeyIdInToken": "The key is for the other environment. Check `sandbox`.",
}

_Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]+$")]


class Options(HostedOptions, kw_only=True):
    team_id: _Name
    key_id: _Name
    topic: _Name  # The app's bundle id.
    key: str | None = None
    key_file: str | None = None
    sandbox: bool = False


class _Refusal(msgspec.Struct):
    reason: str
    timestamp: Instant | None = None


class Apns(Hosted[Options]):
    options_type = Options
    channels = frozenset({"push"})
    platforms = frozenset({"apns"})

    def __init__(self, options: Options, context: Context) -> None:
        key = load_p256(text_or_file(context, "key", options.key, options.key_file))
        if key is None:
            raise Invalid("The key is not an APNs signing key. Use the whole .p8 file that Apple issued.")
        super().__init__(options, context)
        self.endpoint = self.endpoint or (SANDBOX if options.sandbox else PRODUCTION)
        self._streams = FirstStream(self.transport, context.settings.timeout)
        self._key = key
        self._token = ""
        self._issued_at: Instant = 0

    def make_transport(self) -> Transport:
        # Apple asks for few connections that stay open, and takes frequent new ones for an attack.
        ca_file = self.context.path(self.options.ca_file) if self.options.ca_file else None
        allowed = self.context.allow_private if self.context.guarded else None
        return Transport(
            self.context.settings.timeout, ca_file=ca_file, allow_private=allowed, idle=Duration(HOUR), multiplex=True
        )

    async def send(self, message: Message) -> Outcome:
        if not _DEVICE_TOKEN.fullmatch(message.to):
            return Outcome("rejected", "This is not an APNs device token. Register it as plain hexadecimal.")
        try:
            body = fit_push(message.content, _payload, MAX_PAYLOAD)
        except RenderError as error:
            return Outcome("rejected", error.detail)
        now = self.context.clock.now()
        headers = apple_headers(message) | {
            "authorization": f"bearer {self._token_at(now)}",
            "apns-topic": self.options.topic,
            "apns-id": str(UUID(bytes=blake2b(message.id.encode(), digest_size=16).digest(), version=4)),
            "content-type": "application/json",
        }
        reply = await self._streams.post(f"{self.endpoint}/3/device/{message.to}", headers, body)
        if isinstance(reply, Outcome):
            return reply
        return ACCEPTED if reply.ok else self._refused(reply, now)

    def _token_at(self, now: Instant) -> str:
        if not self._token or now - self._issued_at >= _RENEW_AFTER:
            claims = {"iss": self.options.team_id, "iat": now // SECOND}
            self._token = jwt.encode(claims, self._key, "ES256", {"kid": self.options.key_id})
            self._issued_at = now
        return self._token

    def _refused(self, reply: Reply, now: Instant) -> Outcome:
        if (refusal := reply.json(_Refusal)) is None:
            return reply.outcome(now)
        reason = refusal.reason
        if reply.status == 410 and reason in ("Unregistered", "ExpiredToken"):
            return Outcome("gone", f"HTTP 410: {reason}", gone_since=refusal.timestamp)
        if reason == "ExpiredProviderToken" and now - self._issued_at >= _NOT_BEFORE:
            self._token = ""
        return reply.outcome(now, _VERDICTS.get(reason), f"{reason}. {_FIXES.get(reason, '')}")


def _payload(content: Content) -> bytes:
    aps = apple_extras(content) | ({} if is_silent(content) else {"alert": apple_alert(content)})
    return msgspec.json.encode({"aps": aps} | app_data(content) | given(image=content.image))
