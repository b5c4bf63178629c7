"""The service's secrets at work: keyed hashes that outlive an erasure, and tokens that we can trust later."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self, TypeVar

import msgspec

from tidings.model.addresses import address_key
from tidings.model.ids import digest
from tidings.store import Transaction, keys

T = TypeVar("T")

_TAG_BYTES = 16


@dataclass(slots=True)
class Keyring:
    hashing: bytes
    signing: list[bytes]  # The first signs; any verifies.

    @classmethod
    def load(cls, tx: Transaction) -> Self:
        return cls(keys.secrets_for(tx, "hashing")[0], keys.secrets_for(tx, "signing"))

    def hash(self, data: str | bytes) -> int:
        return digest(data, self.hashing)

    def address(self, channel: str, address: str) -> int:
        return digest(f"{channel}\n{address_key(channel, address)}", self.hashing)

    def seal(self, purpose: bytes, value: object) -> str:
        """A token that anyone can read and only we can make. It is good for one purpose alone."""
        payload = msgspec.msgpack.encode(value)
        return urlsafe_b64encode(_tag(self.signing[0], purpose, payload) + payload).rstrip(b"=").decode()

    def unseal(self, purpose: bytes, token: str, shape: type[T]) -> T | None:
        try:
            raw = urlsafe_b64decode(token + "==")
        except ValueError:
            return None
        tag, payload = raw[:_TAG_BYTES], raw[_TAG_BYTES:]
        if any(hmac.compare_digest(tag, _tag(key, purpose, payload)) for key in self.signing):
            return msgspec.msgpack.decode(payload, type=shape)
        return None


def _tag(key: bytes, purpose: bytes, payload: bytes) -> bytes:
    return blake2b(payload, digest_size=_TAG_BYTES, key=key, person=purpose).digest()
