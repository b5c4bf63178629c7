"""When a run's step has its turn, and what a delivery's status means to it."""

from tidings.model.deliveries import Delivery
from tidings.model.statuses import LIVE
from tidings.model.time import HOUR, Instant
from tidings.model.workflows import Fate, Step
from tidings.rules.local_time import next_at

# "A day later, at 09:00" after a step at 09:00 means the next morning, even if that step was a moment late or the
# clocks have gone forward since.
LEEWAY = 2 * HOUR


def due_at(step: Step, before: Step | None, since: Instant, zone: str) -> Instant:
    """`since` is when the step before had its turn, or when the run started."""
    wait = step.wait
    if step.at is None:
        return since + wait
    leeway = min(wait // 2, LEEWAY) if before and before.at else 0
    return next_at(step.at, zone, max(since + wait - leeway - 1, since))


def fate_of(delivery: Delivery) -> Fate:
    """An item of a digest is pending until the digest ends, and then shares its fate."""
    if delivery.status in LIVE or delivery.reason == "merged":
        return "pending"
    return "sent" if delivery.status == "sent" else "delivered" if delivery.status == "delivered" else "failed"
