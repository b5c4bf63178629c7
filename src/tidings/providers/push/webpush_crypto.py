"""The keys of Web Push, and its message encryption (RFC 8291)."""

import os
from base64 import b64decode, urlsafe_b64encode
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tidings.model.problems import Invalid
from tidings.model.users import WebPushKeys
from tidings.providers.keys import load_p256

RECORD_SIZE = 4096
MAX_PLAINTEXT = 3993  # What the header, the delimiter and the tag leave of 4,096 bytes.

_CURVE = ec.SECP256R1()


class VapidKeys(NamedTuple):
    """Both in base64url, as browsers and other Web Push tools write them."""

    public_key: str
    private_key: str


class Subscriber(NamedTuple):
    key: ec.EllipticCurvePublicKey
    auth: bytes

    @classmethod
    def parse(cls, keys: WebPushKeys | None, field: str = "keys") -> Self:
        try:
            if keys and len(auth := _from_text(keys.auth)) == 16:
                return cls(ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, _from_text(keys.p256dh)), auth)
        except ValueError:
            pass
        raise Invalid(f"`{field}` must hold `p256dh` and `auth` as the browser's subscription gives them.")


def make_vapid_keys() -> VapidKeys:
    key = ec.generate_private_key(_CURVE)
    return VapidKeys(public_text(key), _to_text(key.private_numbers().private_value.to_bytes(32)))


def parse_vapid_key(text: str) -> ec.EllipticCurvePrivateKey:
    if key := load_p256(text):
        return key
    try:
        if len(raw := _from_text(text)) == 32:
            return ec.derive_private_key(int.from_bytes(raw), _CURVE)
    except ValueError:
        pass
    raise Invalid("`private_key` is not a VAPID private key. Give its 43 characters of base64url, or PEM.")


def public_text(key: ec.EllipticCurvePrivateKey) -> str:
    return _to_text(_point(key.public_key()))


def encrypt(plaintext: bytes, subscriber: Subscriber) -> bytes:
    return encrypt_with(plaintext, subscriber, ec.generate_private_key(_CURVE), os.urandom(16))


def encrypt_with(plaintext: bytes, subscriber: Subscriber, key: ec.EllipticCurvePrivateKey, salt: bytes) -> bytes:
    """One aes128gcm record. `key` and `salt` must never be used again."""
    ours = _point(key.public_key())
    shared = key.exchange(ec.ECDH(), subscriber.key)
    secret = HKDF(SHA256(), 32, subscriber.auth, b"WebPush: info\0" + _point(subscriber.key) + ours).derive(shared)
    content_key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
    nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
    header = salt + RECORD_SIZE.to_bytes(4) + len(ours).to_bytes(1) + ours
    return header + AESGCM(content_key).encrypt(nonce, plaintext + b"\x02", None)


def _point(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def _to_text(raw: bytes) -> str:
    return urlsafe_b64encode(raw).decode().rstrip("=")


def _from_text(text: str) -> bytes:
    """Either alphabet, padded or not: pages that use btoa() send the standard one."""
    bare = text.strip().rstrip("=").replace("-", "+").replace("_", "/")
    return b64decode(bare + "=" * (-len(bare) % 4), validate=True)
