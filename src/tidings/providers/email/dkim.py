"""DKIM signatures (RFC 6376), with RSA or Ed25519 (RFC 8463), for mail that `mime.assemble` made.

Headers are signed `relaxed`, since relays refold them. The body is signed `simple`, which needs no pass over it: our
encodings leave nothing there for a relay to tidy.
"""

import re
from base64 import b64encode
from hashlib import sha256
from typing import Annotated, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from msgspec import Meta

from tidings.model.parsing import Input
from tidings.model.problems import Invalid
from tidings.model.time import SECOND, Instant
from tidings.providers.base import Context
from tidings.providers.keys import load_pem, text_or_file

DnsName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$", max_length=253)]

MIN_RSA_BITS = 1024  # RFC 8301.

# Signed once more than they occur, so that nobody can add another and keep the signature.
_SEALED = [b"from", b"to", b"cc", b"reply-to", b"subject", b"content-type"]
_UNSIGNED = b"x-"  # Relays take some of these as orders, and remove them.
_HEADER = re.compile(rb"([^:\s]+)[ \t]*:(.*(?:\n[ \t].*)*)\n")
_LINE_OF_NAMES = re.compile(r"(.{50}[^:]*:)")


class DkimKey(Input, kw_only=True):
    selector: DnsName
    domain: DnsName | None = None
    key: str | None = None
    key_file: str | None = None


class _Key(NamedTuple):
    domain: str
    selector: str
    private: RSAPrivateKey | Ed25519PrivateKey


class DkimSigner:
    def __init__(self, keys: list[DkimKey], our_domain: str, context: Context) -> None:
        self._keys = [_Key((each.domain or our_domain).lower(), each.selector, _load(each, context)) for each in keys]

    def sign(self, data: bytes, sender_domain: str, now: Instant) -> bytes:
        """The mail, under a signature for each key of its sender's domain, or else of the first key's."""
        body_at = data.index(b"\r\n\r\n") + 4
        headers = _relaxed(data[: body_at - 2])
        names = [name for name, _ in headers] + _SEALED
        signed = b"".join(b"%s:%s\r\n" % each for each in headers)
        listed = _LINE_OF_NAMES.sub("\\1\r\n ", b":".join(names).decode())
        tags = f"t={now // SECOND};\r\n h={listed};\r\n bh={_body_hash(data, body_at)};\r\n b="
        keys = self._keys_for(sender_domain.lower()) or self._keys_for(self._keys[0].domain)
        return b"".join([*(_signature(key, tags, signed) for key in keys), data])

    def _keys_for(self, domain: str) -> list[_Key]:
        return [key for key in self._keys if f".{domain}".endswith(f".{key.domain}")]


def _load(given: DkimKey, context: Context) -> RSAPrivateKey | Ed25519PrivateKey:
    key = load_pem(text_or_file(context, "dkim.key", given.key, given.key_file))
    if isinstance(key, Ed25519PrivateKey) or (isinstance(key, RSAPrivateKey) and key.key_size >= MIN_RSA_BITS):
        return key
    raise Invalid(
        f"The `dkim` key of selector {given.selector!r} must be a private RSA or Ed25519 key in PEM, with no "
        "passphrase. `openssl genpkey -algorithm RSA -out dkim.pem` makes one."
    )


def _relaxed(head: bytes) -> list[tuple[bytes, bytes]]:
    """The headers to sign. Of several with one name, a verifier takes the last first."""
    found = [(name.lower(), b" ".join(value.split())) for name, value in _HEADER.findall(head)]
    return [each for each in reversed(found) if not each[0].startswith(_UNSIGNED)]


def _body_hash(data: bytes, start: int) -> str:
    """Empty lines at the end do not count, and an empty body is one line break."""
    end = len(data)
    while end > start and data.endswith(b"\r\n", start, end):
        end -= 2
    hasher = sha256(memoryview(data)[start:end])
    hasher.update(b"\r\n")
    return b64encode(hasher.digest()).decode()


def _signature(key: _Key, tags: str, signed: bytes) -> bytes:
    algorithm = "rsa" if isinstance(key.private, RSAPrivateKey) else "ed25519"
    value = f"v=1; a={algorithm}-sha256; c=relaxed/simple;\r\n d={key.domain}; s={key.selector}; {tags}".encode()
    signed += b"dkim-signature:" + b" ".join(value.split())
    if isinstance(key.private, RSAPrivateKey):
        signature = key.private.sign(signed, PKCS1v15(), SHA256())
    else:
        signature = key.private.sign(sha256(signed).digest())
    lines = re.findall(rb".{1,72}", b64encode(signature))
    return b"DKIM-Signature: %s%s\r\n" % (value, b"\r\n ".join(lines))
