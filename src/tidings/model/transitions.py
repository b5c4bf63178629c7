"""A change of a delivery's status, as a value, and which changes there can be."""

from msgspec import Struct

from tidings.model.statuses import Reason, Status
from tidings.model.time import Instant


class Transition(Struct, frozen=True, gc=False):
    status: Status
    reason: Reason | None = None
    detail: str | None = None  # The same words go in the timeline and in explain.
    due_at: Instant | None = None
    provider: str | None = None


class IllegalTransitionError(Exception):
    """A fault of ours. The transaction is rolled back, so the delivery stays as it was."""


_ADMITTED: set[Status] = {"queued", "scheduled", "skipped", "expired", "cancelled"}  # All that the rules can say.
_HEARD_LATE: set[Status] = {"sent", "delivered", "failed"}  # Of an earlier attempt, by its worker or in a receipt.
_WAITING: set[Status] = _ADMITTED | _HEARD_LATE | {"dead"}  # It ends `dead` if Tidings itself fails on it.

NEXT: dict[Status | None, set[Status]] = {
    None: _ADMITTED | {"failed"},
    "scheduled": _WAITING,
    "queued": _WAITING | {"sending"},
    "retrying": _WAITING | {"sending"},
    "sending": {"sent", "delivered", "failed", "retrying", "dead", "uncertain", "queued"},
    "sent": {"delivered", "failed", "retrying", "dead"},
    "delivered": {"failed"},
    "failed": {"delivered", "failed"},
    "uncertain": _ADMITTED | _HEARD_LATE | {"retrying", "dead"},  # It can be replayed, as can the next.
    "dead": _ADMITTED | _HEARD_LATE,
    "skipped": _HEARD_LATE | {"cancelled", "scheduled", "skipped"},  # These three when it is taken out of its digest.
    "expired": _HEARD_LATE,
    "cancelled": _HEARD_LATE,
}
