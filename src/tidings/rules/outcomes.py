"""The one policy that turns the outcome of a call into a delivery's next step."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.messages import Outcome, Verdict
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.model.transitions import Transition

JITTER = 0.2  # Only ever added, so that a schedule lasts at least as long as it says.

URGENT_WAIT = 4 * SECOND  # The longest that transactional work waits for a provider that is not taking it.

_USES_A_TRY: frozenset[Verdict] = frozenset({"temporary", "deferred", "unsure"})
_WORDING: dict[Verdict, str] = {
    "gone": "The recipient is gone",
    "rejected": "The provider rejected the message",
    "restricted": "The provider does not let this account write to the recipient",
    "throttled": "The provider asked us to slow down",
    "unreachable": "The provider could not be reached",
    "misconfigured": "The provider refused our settings",
    "temporary": "The provider failed",
    "deferred": "The recipient cannot take it yet",
    "unsure": "No answer came, so it may have left",
}


class Policy(Struct, kw_only=True):
    waits: Sequence[int]
    resends: bool  # If it is unsure whether the message left.
    can_fail_over: bool  # A provider that has not had its turn this round is up.
    chance: float  # From 0 to 1, for jitter.
    providers: Collection[str] = ()  # All that serve its lane, up or not.


def after_outcome(delivery: Delivery, outcome: Outcome, policy: Policy, now: Instant) -> Transition:
    """It also keeps the delivery's count of tries."""
    verdict, to = outcome.verdict, partial(Transition, detail=describe(outcome), provider=delivery.provider)
    if verdict == "unsure":
        delivery.notes.segments_counted = False  # It may have been billed, so a resend counts again.
    if verdict == "gone":
        return to("failed", "recipient_gone")
    if verdict == "rejected" or (verdict == "restricted" and not _another_may_take(delivery, policy)):
        return to("failed", "rejected")
    if verdict == "unsure" and not policy.resends:
        return to("uncertain")
    if (wait := _next_wait(delivery, outcome, policy)) is None:
        return to("dead")
    # A full mailbox, say, may take hours, and is no sign that its lane is stuck.
    first_due = min(delivery.due_at, now) if delivery.status == "sending" else now
    delivery.retrying_since = None if verdict == "deferred" else delivery.retrying_since or first_due
    return to("retrying", due_at=now + wait)


def describe(outcome: Outcome) -> str:
    return _WORDING[outcome.verdict] + (f": {outcome.detail}" if outcome.detail else ".")


def jittered(wait: int, chance: float) -> int:
    return round(wait * (1 + JITTER * chance))


def _next_wait(delivery: Delivery, outcome: Outcome, policy: Policy) -> int | None:
    """None once the tries have run out. One round of all the providers uses at most one."""
    notes = delivery.notes
    notes.tried[delivery.provider or ""] = outcome.verdict
    if policy.can_fail_over:
        return 0
    uses_a_try = not _USES_A_TRY.isdisjoint(notes.tried.values())
    notes.tried = {}
    if not uses_a_try:
        wait = _stall(delivery)
    elif notes.tries < len(policy.waits):
        wait = policy.waits[notes.tries]
        notes.tries += 1
    else:
        return None
    return jittered(max(wait, _asked_to_wait(delivery, outcome)), policy.chance)


def _asked_to_wait(delivery: Delivery, outcome: Outcome) -> int:
    """A login code would expire in a long wait, which is often about the account's other traffic anyway.

    The provider is still spared: while it throttles transactional work, that makes one call a second.
    """
    is_code = delivery.priority == "transactional" and delivery.notes.expires_at is not None
    return min(outcome.retry_after or 0, URGENT_WAIT) if is_code else outcome.retry_after or 0


def _another_may_take(delivery: Delivery, policy: Policy) -> bool:
    """A restriction is one account's. It ends the delivery only once every provider has said the same."""
    others = (name for name in policy.providers if name != delivery.provider)
    return any(delivery.notes.tried.get(name) != "restricted" for name in others)


def _stall(delivery: Delivery) -> int:
    """What is not the message's fault uses no try, but must not spin."""
    longest = URGENT_WAIT if delivery.priority == "transactional" else MINUTE
    stalls = max(0, delivery.attempts - delivery.notes.tries - 1)
    return min(longest, SECOND << min(stalls, 6))
