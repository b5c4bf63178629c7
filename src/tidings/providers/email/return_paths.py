"""The envelope's sender, to which bounces come back. With a secret it names the attempt, and cannot be forged."""

import hmac
import re
from itertools import islice

from tidings.model.mailboxes import parse_mailbox
from tidings.model.messages import Message
from tidings.model.problems import Invalid, Unauthorized
from tidings.providers.redaction import HIDDEN

NOT_OURS = "unknown_return_path"
MIN_SECRET = 16
MAX_LOCAL_PART = 20  # With the tag, it fills the 64 characters that may stand before the @.

_MAX_TRIED = 20
# The delivery, the attempt and 80 bits of signature. In one letter case, since mail servers may change it.
_TAG = re.compile(r"\+([0-9a-z]{1,16})-([0-9]{1,5})-([0-9a-f]{20})(?=@)", re.IGNORECASE | re.ASCII)


class ReturnPaths:
    def __init__(self, envelope_from: str | None, secret: str | list[str] | None, provider: str) -> None:
        """Of several secrets, the first signs."""
        self._address = parse_mailbox(envelope_from, "envelope_from").address if envelope_from else ""
        self._secrets = [each.encode() for each in ([secret] if isinstance(secret, str) else secret or ())]
        self._provider = provider
        self._local, _, self._domain = self._address.rpartition("@")
        if not self._address.isascii():
            raise Invalid("`envelope_from` must have only ASCII letters before its @.")
        if self._secrets and not (0 < len(self._local) <= MAX_LOCAL_PART):
            fix = f"with at most {MAX_LOCAL_PART} characters before its @, like bounces@example.com"
            raise Invalid(f"`bounce_secret` needs an `envelope_from` {fix}.")
        if any(len(each) < MIN_SECRET for each in self._secrets):
            raise Invalid(f"`bounce_secret` needs {MIN_SECRET} characters or more. `openssl rand -hex 32` makes one.")

    def of(self, message: Message) -> str:
        """Empty where the mail's own sender is to be used."""
        if not self._secrets:
            return self._address
        attempt = f"{message.id.removeprefix('dlv_')}-{message.attempt}"
        return f"{self._local}+{attempt}-{self._sign(self._secrets[0], attempt)}@{self._domain}"

    def verify(self, text: str) -> tuple[str, int]:
        """The delivery and the attempt that the first true return path in `text` names."""
        for tag in islice(_TAG.finditer(text), _MAX_TRIED):
            id, number, signature = (each.lower() for each in tag.groups())
            if any(hmac.compare_digest(signature, self._sign(each, f"{id}-{number}")) for each in self._secrets):
                return f"dlv_{id}", int(number)
        fix = "If it is a true bounce, give the address that it was sent to as `to`, and check `bounce_secret`."
        raise Unauthorized(f"The mail holds no return path of provider {self._provider!r}. {fix}", code=NOT_OURS)

    def hide(self, detail: str) -> str:
        """Whoever reads a return path in the timeline could report a bounce with it."""
        return _TAG.sub(f"+{HIDDEN}", detail)

    def _sign(self, secret: bytes, attempt: str) -> str:
        return hmac.digest(secret, f"{self._provider}\n{attempt}".encode(), "sha256").hex()[:20]
