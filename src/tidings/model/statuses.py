"""The states that a delivery passes through, and what they add up to for its notification."""

from collections.abc import Collection
from typing import Literal, get_args

Priority = Literal["transactional", "default", "bulk"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)  # Most urgent first.

Status = Literal[
    "scheduled",
    "queued",
    "sending",
    "retrying",
    "sent",
    "delivered",
    "failed",
    "dead",
    "uncertain",
    "skipped",
    "expired",
    "cancelled",
]
NotificationStatus = Literal[
    "queued", "scheduled", "delivered", "sent", "failed", "uncertain", "expired", "cancelled", "skipped"
]
Reason = Literal[
    # scheduled
    "send_at",
    "quiet_hours",
    "capped",
    "merging",
    "campaign",
    "unknown_kind",
    # failed
    "recipient_gone",
    "rejected",
    "bounced",
    "template_error",
    "internal_error",  # Also for dead and uncertain.
    # skipped (also: capped)
    "opted_out",
    "no_consent",
    "suppressed",
    "no_address",
    "not_allowed",
    "merged",
    "shed",
    "condition",
    "muted",
    "unsubscribed",
]

WAITING: frozenset[Status] = frozenset({"queued", "retrying"})
ON_ITS_WAY: frozenset[Status] = WAITING | {"sending"}
LIVE: frozenset[Status] = ON_ITS_WAY | {"scheduled"}
FINAL: frozenset[Status] = frozenset(get_args(Status)) - LIVE

# In order of precedence: a notification has the first status that any of its deliveries stands for.
STANDS_FOR: dict[NotificationStatus, frozenset[Status]] = {
    "queued": ON_ITS_WAY,
    "scheduled": frozenset({"scheduled"}),
    "delivered": frozenset({"delivered"}),
    "sent": frozenset({"sent"}),
    "failed": frozenset({"failed", "dead"}),
    "uncertain": frozenset({"uncertain"}),
    "expired": frozenset({"expired"}),
    "cancelled": frozenset({"cancelled"}),
    "skipped": frozenset({"skipped"}),
}


def notification_status(deliveries: Collection[Status]) -> NotificationStatus:
    found = (status for status, causes in STANDS_FOR.items() if not causes.isdisjoint(deliveries))
    return next(found, "queued")
