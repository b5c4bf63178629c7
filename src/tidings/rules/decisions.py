"""Whether and when one delivery may leave. Each rule returns a Transition, or None to let it pass."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from tidings.config import Kind, Settings
from tidings.config.settings import INBOX, UNKNOWN_KIND
from tidings.model.addresses import country_of
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.time import Instant, to_text
from tidings.model.transitions import Transition
from tidings.model.users import Device, Preference, Suppression, User
from tidings.rules.consent import objection, said_no, suppresses
from tidings.rules.local_time import next_at, period_around, quiet_until


class Gate(Struct, frozen=True):
    """What an origin, such as a campaign, says of its deliveries just now."""

    stop: Transition | None = None  # For all that have not left: it is paused or cancelled.
    turn: Transition | None = None  # For those that would join their lane: it lets them in at its own pace.


OPEN = Gate()


class Case(Struct, gc=False):
    """A delivery, with all that the rules need to know about it as of now."""

    delivery: Delivery
    notification: Notification
    kind: Kind
    user: User | None
    device: Device | None = None
    suppression: Suppression | None = None
    gate: Gate = OPEN
    others: Sequence[Preference] = ()  # What anyone else has chosen for its address.
    has_stopped_items: bool = False  # It is a digest, and holds items of an origin that has stopped.

    def timezone(self, settings: Settings) -> str:
        return (self.user and self.user.profile.timezone) or settings.defaults.timezone


CANCELLED = Transition("cancelled", detail="Cancelled before it left.")
_ERASING = Transition("cancelled", detail="Its user is being erased.")


def is_sensitive(kind: Kind, deliveries: Sequence[Delivery]) -> bool:
    """Whether its kind is so now, or was when it was routed."""
    return kind.sensitive or any(each.notes.sensitive for each in deliveries)


def last_check(case: Case, settings: Settings, now: Instant) -> Transition | None:
    """What is asked again in the transaction that marks a delivery `sending`."""
    return (
        refusal(case, settings, now) or case.gate.stop or _stopped_items(case, now) or quiet_hours(case, settings, now)
    )


def refusal(case: Case, settings: Settings, now: Instant) -> Transition | None:
    """A reason never to send it, or not until its kind is known."""
    expires_at = case.delivery.notes.expires_at
    if case.notification.options.cancelled or case.gate.stop is CANCELLED:
        return CANCELLED
    if case.user and case.user.erasing:
        return _ERASING
    if expires_at is not None and expires_at <= now:
        return Transition("expired", detail=f"It had not left by {to_text(expires_at)}, when it expired.")
    if case.kind is UNKNOWN_KIND:
        return _without_rules(case.notification.kind, settings)
    return _unreachable(case) or _not_allowed(case.delivery, settings) or _unwanted(case, settings)


def refusal_of_copy(copy: Case, settings: Settings) -> str | None:
    """Why an address in `cc` or `bcc` gets nothing."""
    if copy.kind.sensitive:
        return "The kind is sensitive."
    decision = _not_allowed(copy.delivery, settings) or _unwanted(copy, settings)
    return decision.detail if decision else None


def send_at(case: Case, now: Instant) -> Transition | None:
    """A hold until the time that the sender chose, or until its origin lets it in."""
    moment = case.notification.options.send_at
    if moment is None or moment <= now:
        # Or else the end of quiet hours would let a whole audience into the lane at once.
        return case.gate.stop or case.gate.turn
    return Transition("scheduled", "send_at", f"Held until {to_text(moment)}, as the sender asked.", moment)


def quiet_hours(case: Case, settings: Settings, now: Instant) -> Transition | None:
    # The inbox disturbs nobody, and a send without a user has no local time.
    if case.delivery.priority == "transactional" or case.delivery.channel == INBOX or case.user is None:
        return None
    hours = case.user.profile.quiet_hours or settings.defaults.quiet_hours
    if hours is None or (until := quiet_until(hours, zone := case.timezone(settings), now)) is None:
        return None
    return Transition("scheduled", "quiet_hours", f"Held until quiet hours end, at {hours.end} {zone}.", until)


def cap_period(case: Case, settings: Settings, now: Instant) -> tuple[Instant, Instant] | None:
    """The period in which this delivery counts against a cap, if it is subject to one."""
    exempt = case.delivery.priority == "transactional" or case.notification.options.digest
    if case.kind.cap is None or case.user is None or exempt:
        return None
    return period_around(case.kind.cap.per, case.timezone(settings), now)


def over_cap(case: Case, used: int, period_end: Instant) -> Transition | None:
    cap = case.kind.cap
    if cap is None or used < cap.limit:
        return None
    detail = f"The user has had {cap.limit} such messages on this channel this {cap.per}, which is the cap."
    if cap.over == "defer":
        return Transition("scheduled", "capped", f"{detail} Held until the next.", period_end)
    return Transition("skipped", "capped", detail)


def digest_closes(case: Case, settings: Settings, now: Instant) -> Instant:
    digest = case.kind.digest
    assert digest
    return next_at(digest.at, case.timezone(settings), now) if digest.at else now + (digest.window or 0)


def _without_rules(name: str, settings: Settings) -> Transition:
    if name in settings.retired_kinds:
        return Transition("skipped", "not_allowed", f"The kind {name} is retired.")
    detail = f"Held until the configuration has the kind {name}, or names it in `formerly` or `retired_kinds`."
    return Transition("scheduled", "unknown_kind", detail)


def _stopped_items(case: Case, now: Instant) -> Transition | None:
    """Hands the digest back to the scheduler, which takes them out and queues the rest."""
    if not case.has_stopped_items:
        return None
    return Transition("scheduled", "merging", "Held to take out the items of a paused or cancelled campaign.", now)


def _unreachable(case: Case) -> Transition | None:
    delivery = case.delivery
    if delivery.address is None:
        missing = "device" if delivery.channel == "push" else f"address for {delivery.channel}"
        return Transition("skipped", "no_address", f"The user has no {missing}.")
    if delivery.platform and case.device is None:
        return Transition("skipped", "no_address", "The device was removed, or now belongs to another user.")
    return None


def _not_allowed(delivery: Delivery, settings: Settings) -> Transition | None:
    channel, allow = settings.channels.get(delivery.channel), settings.recipients.allow
    address = delivery.address or ""
    if channel is None:
        return Transition("skipped", "not_allowed", "The channel is no longer configured.")
    guarded = allow is not None and delivery.channel != INBOX
    if guarded and not any(fnmatchcase(address.lower(), pattern) for pattern in allow or ()):
        return Transition("skipped", "not_allowed", "The address is not in `recipients.allow`.")
    if channel.countries is not None and country_of(address) not in channel.countries:
        return Transition("skipped", "not_allowed", "The number's country is not in `channels.sms.countries`.")
    return None


def _unwanted(case: Case, settings: Settings) -> Transition | None:
    name, channel = case.notification.kind, case.delivery.channel
    if case.suppression and suppresses(case.suppression, case.kind):
        return Transition("skipped", "suppressed", f"The address is suppressed: {case.suppression.reason}.")
    own, others = case.user.preferences if case.user else (), case.others
    if reason := objection(own, name, case.kind, channel, others):
        who = "The user" if objection(own, name, case.kind, channel) else "Someone with this address"
        wording = "has turned off" if reason == "opted_out" else "has not opted in to"
        return Transition("skipped", reason, f"{who} {wording} {name} on {channel}.")
    if (own or others) and case.notification.is_campaign_without_kind:
        for bulk in settings.bulk_kinds:
            if said_no(own, bulk, channel, others):
                return Transition("skipped", "opted_out", f"The campaign has no kind, and {bulk} is off on {channel}.")
    return None
