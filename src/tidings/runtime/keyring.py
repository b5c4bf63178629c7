"""The service's secrets at work: keyed hashes that outlive an erasure, and tokens that we can trust later."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple, Self, TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from tidings.model.addresses import address_key
from tidings.model.ids import digester, first_id_at
from tidings.model.time import DAY, MINUTE, Instant
from tidings.store import Transaction
from tidings.store.queries import signing

T = TypeVar("T")

SIGNS_AFTER = MINUTE  # A new secret only verifies at first, so that every node knows it before any signs with it.

_TAG_BYTES = 16
_LASTING = (b"unsubscribe", b"click")  # Links lie in mailboxes for years. No other token lasts longer than this:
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

    def user(self, user_id: str) -> int:
        return self.hash(f"\nuser\n{user_id}")

    def within(self, tenant: str, key: int) -> int:
        """What stands for the key of a user or an address in one tenant."""
        return self.hash(f"\ntenant\n{tenant}\n{key}") if tenant else key

    def seal(self, purpose: bytes, value: object) -> str:
        return seal(self.signing.current, purpose, value)

    def unseal(self, purpose: bytes, token: str, shape: type[T]) -> T | None:
        try:
            raw = urlsafe_b64decode(token + "==")
        except ValueError:
            return None
        for secret in self.signing.every if purpose in _LASTING else self.signing.recent:
            if payload := _decrypted(secret, purpose, raw) or _verified(secret, purpose, raw):
                return msgspec.msgpack.decode(payload, type=shape)
        return None


def seal(secret: bytes, purpose: bytes, value: object) -> str:
    """A token that only we can read or make. It is good for one purpose alone."""
    raw = _cipher(secret, purpose).encrypt(msgspec.msgpack.encode(value), None)
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


@lru_cache(maxsize=64)
def _cipher(secret: bytes, purpose: bytes) -> AESSIV:
    """AES-SIV needs no nonce, so a token is short, and every attempt at a message has the same link."""
    return AESSIV(blake2b(digest_size=32, key=secret, salt=b"encryption", person=purpose).digest())


def _decrypted(secret: bytes, purpose: bytes, raw: bytes) -> bytes | None:
    with suppress(InvalidTag):
        return _cipher(secret, purpose).decrypt(raw, None) if len(raw) > _TAG_BYTES else None
    return None


def _verified(secret: bytes, purpose: bytes, raw: bytes) -> bytes | None:
    """Mail that 0.1.0 sent has links that are signed and not encrypted."""
    tag, payload = raw[:_TAG_BYTES], raw[_TAG_BYTES:]
    expected = blake2b(payload, digest_size=_TAG_BYTES, key=secret, person=purpose).digest()
    return payload if hmac.compare_digest(tag, expected) else None
