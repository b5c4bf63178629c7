"""Web Push (RFC 8030), identified by VAPID (RFC 8292). A device's token is its subscription's endpoint."""

from functools import lru_cache, partial
from urllib.parse import urlsplit

import jwt
import msgspec

from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.parsing import Input
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.model.time import HOUR, SECOND, Instant
from tidings.model.users import WebPushKeys
from tidings.providers.base import Context, Provider
from tidings.providers.hosted import transport_for
from tidings.providers.http.guard import check_url, is_loopback
from tidings.providers.http.replies import Reply, about_one_recipient, sort_status
from tidings.providers.push import payloads
from tidings.providers.push.webpush_crypto import (
    MAX_PLAINTEXT,
    Subscriber,
    encrypt,
    make_vapid_keys,
    parse_vapid_key,
    public_text,
)
from tidings.rendering import fit_push

__all__ = ["WebPush", "check_subscription", "make_vapid_keys"]

_PERIOD = 6 * HOUR  # A token serves for one, and expires after two: well within the 24 hours allowed.
_MAX_ORIGINS = 256
_URGENCY = {"transactional": "high", "default": "normal", "bulk": "low"}


class Options(Input):
    private_key: str
    subject: str  # How a push service can reach you.
    public_key: str | None = None  # Only checked, so that a mismatched pair stops start-up.
    ca_file: str | None = None


def check_subscription(endpoint: str, keys: WebPushKeys | None, allow_private: list[str], where: str = "") -> None:
    """Raises Invalid for a web device that nothing could be sent to. `where` prefixes the fields' names."""
    check_url(endpoint, allow_private, f"{where}token")
    Subscriber.parse(keys, f"{where}keys")


class WebPush(Provider[Options]):
    options_type = Options
    channels = frozenset({"push"})
    platforms = frozenset({"web"})

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._key = parse_vapid_key(options.private_key)
        self.public_key = public_text(self._key)
        if options.public_key and options.public_key.strip().rstrip("=") != self.public_key:
            raise Invalid(f"`public_key` does not belong to `private_key`, whose own is {self.public_key}.")
        _check_subject(options.subject)
        self._transport = transport_for(context, options.ca_file, guarded=True)
        self._authorization = lru_cache(_MAX_ORIGINS)(self._sign)
        self._trusted_by: set[str] = set()  # Origins that have taken a message from us.

    async def send(self, message: Message) -> Outcome:
        try:
            check_url(message.to, self.context.allow_private, "token")
            subscriber = Subscriber.parse(message.keys)
            plaintext = fit_push(message.content, partial(_payload, message), MAX_PLAINTEXT)
        except Invalid as problem:
            return Outcome("rejected", problem.detail)
        now, origin = self.context.clock.now(), _origin(message.to)
        headers = _headers(message, now) | {"authorization": self._authorization(origin, now // _PERIOD)}
        reply = await self._transport.post(message.to, headers, encrypt(plaintext, subscriber))
        outcome = reply if isinstance(reply, Outcome) else reply.outcome(now, self._verdict(reply, origin))
        if outcome.verdict == "accepted" and len(self._trusted_by) < _MAX_ORIGINS:
            self._trusted_by.add(origin)
        return about_one_recipient(outcome)

    async def close(self) -> None:
        await self._transport.close()

    def _verdict(self, reply: Reply, origin: str) -> Verdict | None:
        if reply.status in (404, 410):
            return "gone"
        if reply.status in (401, 403):
            # Where our key works for others, this subscription was made with an earlier one.
            return "restricted" if origin in self._trusted_by else "deferred"
        if reply.status == 406:  # Microsoft throttles with 406.
            return "deferred"
        return "rejected" if sort_status(reply.status) == "misconfigured" else None

    def _sign(self, origin: str, period: int) -> str:
        claims = {"aud": origin, "sub": self.options.subject, "exp": (period + 2) * _PERIOD // SECOND}
        return f"vapid t={jwt.encode(claims, self._key, 'ES256')}, k={self.public_key}"


def _check_subject(subject: str) -> None:
    scheme, _, rest = subject.partition(":")
    host = rest.rpartition("@")[2] if scheme == "mailto" else rest.removeprefix("//").partition("/")[0]
    # Apple's push service refuses a contact at localhost, or one with a space in it.
    if scheme not in ("mailto", "https") or not host or " " in subject or is_loopback(host.partition(":")[0]):
        raise Invalid("`subject` must be a public contact, like mailto:ops@example.com or https://example.com.")


def _origin(endpoint: str) -> str:
    url = urlsplit(endpoint)
    return f"{url.scheme}://{url.netloc.lower()}".removesuffix(":443" if url.scheme == "https" else ":80")


def _headers(message: Message, now: Instant) -> dict[str, str]:
    headers = {
        "content-type": "application/octet-stream",
        "content-encoding": "aes128gcm",
        "ttl": str(payloads.seconds_to_live(message, now)),
        "urgency": _URGENCY[message.priority],
    }
    # Always hashed: a topic is 32 characters of base64url at most, and the push service can read it.
    return headers | {"topic": payloads.hashed(message.collapse_key)} if message.collapse_key else headers


def _payload(message: Message, content: Content) -> bytes:
    """Shaped for showNotification()."""
    actions, data = content.actions or [], payloads.app_data(content)
    if links := {each["action"]: each["url"] for each in actions if "url" in each}:
        data["action_urls"] = links  # A click on a notification hands over its `data` and nothing else of ours.
    options = payloads.given(
        data=data or None,
        image=content.image,
        app_badge=content.badge,  # To showNotification(), `badge` is the URL of an icon.
        actions=[{name: text for name, text in each.items() if name != "url"} for each in actions] or None,
    )
    return msgspec.json.encode({**payloads.alert(content), "tag": payloads.tag(message), **options})
