"""The service's secrets at work: keyed hashes that outlive an erasure, and tokens that we can trust later."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b
from typing import NamedTuple, Self, TypeVar

import msgspec

from tidings.model.addresses import address_key
from tidings.model.ids import digester, first_id_at
from tidings.model.time import DAY, MINUTE, Instant
from tidings.store import Transaction, signing

T = TypeVar("T")

SIGNS_AFTER = MINUTE  # A new secret only verifies at first, so that every node knows it before any signs with it.

_TAG_BYTES = 16
_LASTING = b"unsubscribe"  # Links lie in mailboxes for years. No other token lasts longer than this:
_LONGEST_TOKEN = DAY


class Signing(NamedTuple):
    id: int
    current: bytes
    recent: list[bytes]  # Those that may have signed a token that has not expired.
    every: list[bytes]

    @classmethod
    def load(cls, tx: Transaction) -> Self:
        found = signing.every(tx)

        def in_use(at: Instant) -> int:
            older = (place for place, (id, _) in enumerate(found) if id < first_id_at(at - SIGNS_AFTER))
            return next(older, len(found) - 1)

        every = [secret for _, secret in found]
        return cls(*found[in_use(tx.now)], every[: in_use(tx.now - _LONGEST_TOKEN - MINUTE) + 1], every)


class Keyring:
    def __init__(self, hashing: bytes, signing: Signing) -> None:
        # Never rotated: what was hashed with it is no longer there to be hashed again.
        self.hash = digester(hashing)
        self.signing = signing

    @classmethod
    def load(cls, tx: Transaction) -> Self:
        return cls(signing.hashing(tx), Signing.load(tx))

    def address(self, channel: str, address: str) -> int:
        return self.hash(f"{channel}\n{address_key(channel, address)}")

    def seal(self, purpose: bytes, value: object) -> str:
        return seal(self.signing.current, purpose, value)

    def unseal(self, purpose: bytes, token: str, shape: type[T]) -> T | None:
        try:
            raw = urlsafe_b64decode(token + "==")
        except ValueError:
            return None
        tag, payload = raw[:_TAG_BYTES], raw[_TAG_BYTES:]
        trusted = self.signing.every if purpose == _LASTING else self.signing.recent
        if any(hmac.compare_digest(tag, _tag(key, purpose, payload)) for key in trusted):
            return msgspec.msgpack.decode(payload, type=shape)
        return None


def seal(secret: bytes, purpose: bytes, value: object) -> str:
    """A token that anyone can read and only we can make. It is good for one purpose alone."""
    payload = msgspec.msgpack.encode(value)
    return urlsafe_b64encode(_tag(secret, purpose, payload) + payload).rstrip(b"=").decode()


def _tag(key: bytes, purpose: bytes, payload: bytes) -> bytes:
    return blake2b(payload, digest_size=_TAG_BYTES, key=key, person=purpose).digest()
