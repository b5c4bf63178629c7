"""Standard Webhooks signatures, made and checked."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Mapping

from tidings.model.problems import Invalid, Unauthorized
from tidings.model.time import MINUTE, SECOND, Instant

PREFIX = "whsec_"
TOLERANCE = 5 * MINUTE
_SHORTEST_KEY = 16


class Signer:
    """With several secrets it signs with each and accepts any, so that they can be rotated."""

    def __init__(self, secret: str | list[str]) -> None:
        secrets = [secret] if isinstance(secret, str) else secret
        self._keys = [hmac.new(_key(each), digestmod="sha256") for each in secrets or [""]]

    def headers(self, id: str, body: bytes, now: Instant) -> dict[str, str]:
        timestamp = str(now // SECOND)
        signature = b" ".join(self._signatures(id, timestamp, body)).decode()
        return {"webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signature}

    def verify(self, headers: Mapping[str, str], body: bytes, now: Instant) -> None:
        """Raises Unauthorized. The names in `headers` are in lower case."""
        id, timestamp, given = (headers.get(f"webhook-{name}") for name in ("id", "timestamp", "signature"))
        if not (id and timestamp and given and (id + timestamp + given).isascii()):
            raise Unauthorized("Sign the request: send webhook-id, webhook-timestamp and webhook-signature.")
        if not timestamp.isdigit() or len(timestamp) > 12 or abs(int(timestamp) * SECOND - now) > TOLERANCE:
            raise Unauthorized("webhook-timestamp must be in Unix seconds, within five minutes of now.")
        expected = self._signatures(id, timestamp, body)
        if not any(hmac.compare_digest(theirs, ours) for theirs in given.encode().split() for ours in expected):
            raise Unauthorized("webhook-signature does not match. Sign the raw body with the shared secret.")

    def _signatures(self, id: str, timestamp: str, body: bytes) -> list[bytes]:
        signed = f"{id}.{timestamp}.".encode() + body
        signatures = []
        for key in self._keys:
            mac = key.copy()  # Half the cost of keying a new one.
            mac.update(signed)
            signatures.append(b"v1," + b64encode(mac.digest()))
        return signatures


def _key(secret: str) -> bytes:
    text = secret.strip().removeprefix(PREFIX).rstrip("=")
    try:
        key = b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY or not secret.strip().startswith(PREFIX):
        raise Invalid(
            f"`secret` must be {PREFIX} followed by at least {_SHORTEST_KEY} random bytes in base64. "
            f"Make one with: echo {PREFIX}$(openssl rand -base64 32)"
        )
    return key
