"""Firebase Cloud Messaging, HTTP v1."""

from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.templates import Content
from tidings.model.time import MINUTE, Instant
from tidings.providers.base import Context
from tidings.providers.google import parse_service_account, service_account_grant
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.replies import ACCEPTED, Reply
from tidings.providers.keys import text_or_file
from tidings.providers.oauth import AccessTokens
from tidings.providers.push import payloads
from tidings.rendering import RenderError, fit_push

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"

# Applied to the whole request, which leaves room for what FCM adds on the way to an Apple device.
MAX_PAYLOAD = 4096

# INVALID_ARGUMENT covers bad messages too, and only its text tells the two apart.
_NOT_A_TOKEN = "not a valid FCM registration token"
_FIXES = {
    "SENDER_ID_MISMATCH": "The token belongs to another Firebase project.",
    "THIRD_PARTY_AUTH_ERROR": "Check the APNs or web push key in the Firebase console.",
}


class Options(HostedOptions, kw_only=True):
    service_account: str | None = None  # The key's JSON.
    service_account_file: str | None = None
    project_id: str | None = None  # Where it is not the service account's own.


class _Detail(msgspec.Struct, rename={"type": "@type", "code": "errorCode"}):
    type: str = ""
    code: str = ""


class _Error(msgspec.Struct):
    message: str = ""
    status: str = ""
    details: list[_Detail] = []

    @property
    def fcm_code(self) -> str:
        return next((each.code for each in self.details if each.type.endswith("FcmError")), "")


class _Refusal(msgspec.Struct):
    error: _Error


class Fcm(Hosted[Options]):
    options_type = Options
    channels = frozenset({"push"})
    platforms = frozenset({"fcm"})
    default_endpoint = "https://fcm.googleapis.com"

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        text = text_or_file(context, "service_account", options.service_account, options.service_account_file)
        self._account = parse_service_account(text)
        self._tokens = AccessTokens(service_account_grant(self._account, SCOPE), self.transport, context.clock)
        project = quote(options.project_id or self._account.project_id, safe=":")
        self._url = f"{self.endpoint}/v1/projects/{project}/messages:send"
        self._has_worked = False

    def credentials(self) -> list[str]:
        return [*super().credentials(), self._account.private_key, *self._tokens.secrets]

    async def send(self, message: Message) -> Outcome:
        token = await self._tokens.get()
        if isinstance(token, Outcome):
            return token
        now = self.context.clock.now()
        try:
            body = fit_push(message.content, partial(_request, message, now), MAX_PAYLOAD)
        except RenderError as error:
            return Outcome("rejected", error.detail)
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        reply = await self.transport.post(self._url, headers, body)
        if isinstance(reply, Outcome):
            return reply
        if reply.ok:
            self._has_worked = True
            return ACCEPTED
        return self._refused(reply, token, now)

    async def close(self) -> None:
        await self._tokens.close()
        await super().close()

    def _refused(self, reply: Reply, token: str, now: Instant) -> Outcome:
        error = refusal.error if (refusal := reply.json(_Refusal)) else _Error(reply.text)
        code = error.fcm_code or error.status
        if reply.status == 401 and code != "THIRD_PARTY_AUTH_ERROR":
            self._tokens.refused(token)
        cause = " ".join(filter(None, (code and f"{code}.", _FIXES.get(code), error.message)))
        outcome = reply.outcome(now, self._verdict(reply, error), cause)
        unpaced = reply.status == 429 and outcome.retry_after is None
        return replace(outcome, retry_after=MINUTE) if unpaced else outcome

    def _verdict(self, reply: Reply, error: _Error) -> Verdict | None:
        malformed = reply.status == 400 and _NOT_A_TOKEN in error.message
        if malformed or (reply.status, error.fcm_code) == (404, "UNREGISTERED"):
            return "gone"
        if error.fcm_code == "THIRD_PARTY_AUTH_ERROR":  # One app's key at Apple or a browser's service.
            return "restricted"
        if error.fcm_code == "SENDER_ID_MISMATCH":
            # Until our project has proved right for some token, the fault may be ours and not this one's.
            return "restricted" if self._has_worked else "deferred"
        if reply.status == 429 and "device" in reply.text.lower():  # Each device has a quota of its own.
            return "deferred"
        return None


def _request(message: Message, now: Instant, content: Content) -> bytes:
    android: dict[str, Any] = {"priority": "high" if payloads.is_urgent(message) else "normal"}
    webpush: dict[str, Any] = {}
    apns: dict[str, Any] = {"headers": payloads.apple_headers(message)}
    fields: dict[str, Any] = {"token": message.to, "android": android, "apns": apns}
    aps = payloads.apple_extras(content)
    if not payloads.is_silent(content):
        fields["notification"] = payloads.alert(content) | payloads.given(image=content.image)
        # A collapse key replaces only what is still waiting at FCM.
        webpush["notification"] = {"tag": payloads.tag(message)}
        android["notification"] = webpush["notification"] | payloads.given(
            sound=content.sound, channel_id=content.android_channel, notification_count=content.badge
        )
        if content.subtitle:
            aps["alert"] = payloads.apple_alert(content)
        if content.url and content.url.startswith("https://"):  # FCM refuses the message over any other link.
            webpush["fcm_options"] = {"link": content.url}
    if data := payloads.app_data(content):
        fields["data"] = {name: _as_text(value) for name, value in data.items()}
    if aps:
        apns["payload"] = {"aps": aps}
    if message.collapse_key:
        android["collapse_key"] = payloads.collapse_id(message.collapse_key)
    if message.expires_at is not None:
        seconds = payloads.seconds_to_live(message, now)
        android["ttl"] = f"{seconds}s"
        webpush["headers"] = {"TTL": str(seconds)}
    if webpush:
        fields["webpush"] = webpush
    return msgspec.json.encode({"message": fields})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
