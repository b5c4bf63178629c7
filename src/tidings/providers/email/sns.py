"""Notifications that Amazon SNS posts: verified, from our own topics alone, and subscribed to."""

import asyncio
import re
from base64 import b64decode
from collections.abc import Collection

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.hashes import SHA1, SHA256, HashAlgorithm
from msgspec import Struct

from tidings.model.messages import Outcome
from tidings.model.problems import Unauthorized, Unavailable
from tidings.model.time import HOUR, Clock
from tidings.providers.callbacks import check_fresh, from_rfc3339, read_json
from tidings.providers.http.transport import Transport

TOPIC_ARN = r"^arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]+:[\w.-]+$"

_HASHES: dict[str, HashAlgorithm] = {"1": SHA1(), "2": SHA256()}
_SIGNED = ("Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type")
_SIGNED_IN_CONFIRMATIONS = ("Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
_CERTIFICATE = re.compile(r"/[\w/-]{1,200}\.pem", re.ASCII)
_CONFIRMATION = re.compile(r"/\?[!-~]+")
_RETRIED_FOR = HOUR  # The most that a delivery policy allows. By default it is a minute.
_KEYS_KEPT = 16
_DOMAINS = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}  # By the start of a region's name.


class _Envelope(Struct):
    Type: str
    MessageId: str
    TopicArn: str
    Message: str
    Timestamp: str
    Signature: str
    SignatureVersion: str
    SigningCertURL: str
    Subject: str | None = None
    SubscribeURL: str | None = None
    Token: str | None = None


def amazon_url(service: str, region: str) -> str:
    return f"https://{service}.{region}.{_DOMAINS.get(region.partition('-')[0], 'amazonaws.com')}"


def origins_for(topic: str, endpoint: str | None) -> list[str]:
    """Exact hosts, since a pattern such as sns.*.amazonaws.com also matches a stranger's S3 bucket."""
    return [amazon_url("sns", topic.split(":")[3]), *([endpoint] if endpoint else [])]


def is_certificate_link(url: str, origins: Collection[str]) -> bool:
    return _leads_to(url, origins, _CERTIFICATE)


def _leads_to(url: str, origins: Collection[str], path: re.Pattern[str]) -> bool:
    return any(url.startswith(origin) and path.fullmatch(url, len(origin)) for origin in origins)


class Subscriber:
    """`transport` must be a guarded one: the links that it follows come from whoever posts."""

    def __init__(self, topics: Collection[str], endpoint: str | None, transport: Transport, clock: Clock) -> None:
        self._origins = {topic: origins_for(topic, endpoint) for topic in topics}
        self._transport = transport
        self._clock = clock
        self._keys: dict[str, RSAPublicKey] = {}
        self._fetching = asyncio.Lock()

    async def read(self, body: bytes) -> str | None:
        """What was published, or None for SNS's own notices. Raises Unauthorized or Unavailable."""
        if (envelope := read_json(body, _Envelope)) is None:
            raise Unauthorized("This is not a signed SNS message. Turn raw message delivery off.")
        # Amazon signs for anybody's topic, so a good signature alone proves nothing.
        if (origins := self._origins.get(envelope.TopicArn)) is None:
            raise Unauthorized("This topic is not one of ours. Add it to `topic_arn`.")
        check_fresh(from_rfc3339(envelope.Timestamp), self._clock.now(), _RETRIED_FOR)
        if not is_certificate_link(envelope.SigningCertURL, origins):
            raise Unauthorized("SigningCertURL is not a certificate of SNS in the topic's region.")
        _verify(envelope, await self._key(envelope.SigningCertURL))
        if envelope.Type == "SubscriptionConfirmation":
            if not _leads_to(envelope.SubscribeURL or "", origins, _CONFIRMATION):
                raise Unauthorized("SubscribeURL does not lead to SNS in the topic's region.")
            await self._fetch(envelope.SubscribeURL or "", "SubscribeURL")
        return envelope.Message if envelope.Type == "Notification" else None

    async def close(self) -> None:
        await self._transport.close()

    async def _key(self, url: str) -> RSAPublicKey:
        if key := self._keys.get(url):
            return key
        async with self._fetching:  # One fetch serves a whole burst, and strangers cannot start many.
            if url not in self._keys:
                key = _public_key(await self._fetch(url, "SigningCertURL"))
                if len(self._keys) == _KEYS_KEPT:
                    del self._keys[next(iter(self._keys))]
                self._keys[url] = key
            return self._keys[url]

    async def _fetch(self, url: str, field: str) -> bytes:
        """A passing failure is Unavailable, since SNS posts again after a 5xx but not after a 401."""
        reply = await self._transport.get(url)
        if isinstance(reply, Outcome):
            problem = Unauthorized if reply.verdict == "rejected" else Unavailable
            raise problem(f"{field} could not be read. {reply.detail}")
        if not reply.ok:
            problem = Unavailable if reply.status >= 500 or reply.status == 429 else Unauthorized
            raise problem(f"{field} answered with HTTP {reply.status}.")
        return reply.body


def _public_key(pem: bytes) -> RSAPublicKey:
    try:
        key = x509.load_pem_x509_certificate(pem).public_key()
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPublicKey):
        raise Unauthorized("SigningCertURL holds no RSA certificate.")
    return key


def _verify(envelope: _Envelope, key: RSAPublicKey) -> None:
    names = _SIGNED if envelope.Type == "Notification" else _SIGNED_IN_CONFIRMATIONS
    signed = "".join(f"{name}\n{value}\n" for name in names if (value := getattr(envelope, name)) is not None)
    try:
        key.verify(b64decode(envelope.Signature), signed.encode(), PKCS1v15(), _HASHES[envelope.SignatureVersion])
    except (InvalidSignature, KeyError, ValueError):
        raise Unauthorized("The SNS signature does not match.") from None
