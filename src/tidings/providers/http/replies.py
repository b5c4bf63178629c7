"""An HTTP reply, and what its status means where a provider says nothing more exact."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TypeVar

import msgspec

from tidings.model.messages import Outcome, Verdict
from tidings.model.time import HOUR, SECOND, Instant, to_instant

T = TypeVar("T")

ACCEPTED = Outcome("accepted")
LONGEST_WAIT = HOUR  # Asking again each hour costs little; believing a wild Retry-After costs the message.

_VERDICTS: dict[int, Verdict] = {
    **dict.fromkeys((400, 413, 422), "rejected"),
    408: "temporary",
    429: "throttled",
    # A proxy passed the request on and got no proper answer. The last two are Cloudflare's.
    **dict.fromkeys((502, 504, 520, 524), "unsure"),
}


class Reply(msgspec.Struct, frozen=True, gc=False):
    status: int
    body: bytes = b""  # Cut short or empty where it was oversized, or stopped half way.
    head: bytes = b""  # Unparsed, since most replies are judged by their status alone.
    oversized: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def headers(self) -> dict[str, str]:
        """Names in lower case."""
        fields = (line.partition(":") for line in self.head.decode("latin-1").split("\n"))
        return {name.lower(): value.strip() for name, colon, value in fields if colon}

    def json(self, shape: type[T]) -> T | None:
        """None where the body is anything else, such as a proxy's error page."""
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None

    def outcome(self, now: Instant, verdict: Verdict | None = None, cause: str | None = None) -> Outcome:
        """By default, sorted by status and quoting the body. Passes Retry-After on."""
        verdict = verdict or sort_status(self.status)
        if verdict == "accepted":
            return ACCEPTED
        detail = f"HTTP {self.status}: {self.text if cause is None else cause}".removesuffix(": ")
        return Outcome(verdict, detail, retry_after=parse_retry_after(self.headers.get("retry-after"), now))


def sort_status(status: int) -> Verdict:
    """Never `gone`: only an adapter can know that a 404 or a 410 is about the recipient."""
    if 200 <= status < 300:
        return "accepted"
    return _VERDICTS.get(status, "temporary" if status >= 500 else "misconfigured")


def about_one_recipient(outcome: Outcome) -> Outcome:
    """For a server or a login that only this recipient uses: its troubles must not pause everyone else."""
    passing = outcome.verdict in ("unreachable", "temporary", "throttled", "misconfigured")
    return msgspec.structs.replace(outcome, verdict="deferred") if passing else outcome


def parse_retry_after(value: str | None, now: Instant) -> int | None:
    """Milliseconds to wait, from whole seconds or an HTTP date. None where it is neither."""
    if not value:
        return None
    try:
        if value.isascii() and value.isdigit():
            wait = int(value) * SECOND
        else:
            moment = parsedate_to_datetime(value)
            wait = to_instant(moment.replace(tzinfo=moment.tzinfo or UTC)) - now
    except (ValueError, OverflowError):
        return None
    return min(max(wait, 0), LONGEST_WAIT)
