"""Makes a send for each recipient of a mail. SMTP has no idempotency keys, so they are made from the mail itself."""

import re
from collections.abc import Sequence
from hashlib import sha256
from uuid import uuid4

from cachetools import FIFOCache

from tidings.model.addresses import address_key
from tidings.model.mime import KIND_HEADER, WrittenMail
from tidings.model.notifications import Accepted, SendRequest
from tidings.model.problems import Conflict, Problem
from tidings.pipeline.accept.intake import Intake

_UNANSWERED_KEPT = 10_000
_BOUNDARY = re.compile(rb'boundary="?([^";\r\n]{8,70})')
_BOUNDARIES = 8


class Mails:
    def __init__(self, intake: Intake, kind: str) -> None:
        self._intake, self._kind = intake, kind
        # The random keys of mails that got no 250, though some recipients may have been accepted, by their digests.
        self._unanswered = FIFOCache[tuple[str, frozenset[str]], str](_UNANSWERED_KEPT)

    async def accept(self, data: bytes, recipients: Sequence[str]) -> list[str]:
        """The notifications' ids. Raises a Problem unless all are accepted, and the mail is then safe to repeat."""
        mail = WrittenMail.parse(data)
        kind, digest = mail.text_of(KIND_HEADER) or self._kind, _digest(mail)
        if mail.header("message-id") or mail.header("date"):
            return await self._submit(data, recipients, kind, digest)
        # Such a mail is the same each time, like a daily "Backup failed". So it counts as a repeat only of one that
        # we know to have had no 250.
        attempt = digest, frozenset(recipients)
        key = self._unanswered.pop(attempt, None) or uuid4().hex
        try:
            return await self._submit(data, recipients, kind, key)
        except BaseException:  # A lost connection cancels this.
            self._unanswered[attempt] = key
            raise

    async def _submit(self, data: bytes, recipients: Sequence[str], kind: str, key: str) -> list[str]:
        addresses = {address_key("email", each): each for each in recipients}
        requests = [
            SendRequest(to={"email": address}, mime_base64=data, kind=kind, idempotency_key=_key(key, compared))
            for compared, address in addresses.items()
        ]
        results = await self._intake.submit(requests, len(data) * len(requests))
        for result in results:
            # A conflict is the same mail written again, with another Date or other boundaries.
            if isinstance(result, Problem) and not isinstance(result, Conflict):
                raise result
        return [each.id for each in results if isinstance(each, Accepted)]


def _key(mail: str, address: str) -> str:
    return "smtp/" + sha256(f"{mail} {address}".encode()).hexdigest()


def _digest(mail: WrittenMail) -> str:
    """A Message-ID alone is not enough, since some programs give all their mails the same."""
    if not mail.header("message-id"):
        return sha256(bytes(mail)).hexdigest()
    data = bytes(mail.without("date", "received", "dkim-signature"))
    for boundary in _BOUNDARY.findall(data)[:_BOUNDARIES]:
        data = data.replace(boundary, b"")
    return sha256(data).hexdigest()
