"""Whether and when one delivery may leave. Each rule returns a Transition, or None to let it pass."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from tidings.config import Kind, Settings
from tidings.config.settings import INBOX, UNKNOWN_KIND, Frequency
from tidings.model.addresses import country_of
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.tenants import Tenant
from tidings.model.time import Instant, to_text
from tidings.model.transitions import Transition
from tidings.model.users import Device, Preference, Suppression, User
from tidings.rules.consent import BY_DEFAULT, chosen_digest, objection, said_no, suppresses
from tidings.rules.local_time import next_at, period_around, quiet_until


class Gate(Struct, frozen=True):
    """What an origin, such as a campaign, says of one of its deliveries just now."""

    stop: Transition | None = None  # For one that has not left, as when its campaign is paused.
    turn: Transition | None = None  # For those that would join their lane: it lets them in at its own pace.


OPEN = Gate()


class DeliveryContext(Struct, gc=False):
    """A delivery, with all that the rules need to know about it as of now."""

    delivery: Delivery
    notification: Notification
    kind: Kind
    user: User | None
    device: Device | None = None
    suppression: Suppression | None = None
    gate: Gate = OPEN
    others: Sequence[Preference] = ()  # What anyone else has chosen for its address.
    has_stopped_items: bool = False  # It is a digest, and holds items that their origin or a mute has stopped.
    thread_key: int | None = None  # Once it is claimed, where its provider names threads.
    thread_id: str | None = None  # That provider's id for the thread, unless this message begins it.
    tenant: Tenant | None = None
    is_muted: bool = False  # Its user has muted a topic that it is about.

    def timezone(self, settings: Settings) -> str:
        return (self.user and self.user.profile.timezone) or settings.defaults.timezone


CANCELLED = Transition("cancelled", detail="Cancelled before it left.")
MUTED = Transition("skipped", "muted", "The user has muted a topic that this is about.")
_ERASING = Transition("cancelled", detail="Its user is being erased.")
_DELETING = Transition("cancelled", detail="Its tenant is being deleted.")


def is_sensitive(kind: Kind, deliveries: Sequence[Delivery]) -> bool:
    """Whether its kind is so now, or was when it was routed."""
    return kind.sensitive or any(each.notes.sensitive for each in deliveries)


def last_check(context: DeliveryContext, settings: Settings, now: Instant) -> Transition | None:
    """What is asked again in the transaction that marks a delivery `sending`."""
    return (
        refusal(context, settings, now)
        or context.gate.stop
        or _stopped_items(context, now)
        or quiet_hours(context, settings, now)
    )


def refusal(context: DeliveryContext, settings: Settings, now: Instant) -> Transition | None:
    """A reason never to send it, or not until its kind is known."""
    expires_at = context.delivery.notes.expires_at
    if context.notification.options.cancelled or context.gate.stop is CANCELLED:
        return CANCELLED
    if context.user and context.user.erasing:
        return _ERASING
    if context.delivery.tenant and (context.tenant is None or context.tenant.deleting):
        return _DELETING
    if expires_at is not None and expires_at <= now:
        return Transition("expired", detail=f"It had not left by {to_text(expires_at)}, when it expired.")
    if context.kind is UNKNOWN_KIND:
        return _without_rules(context.notification.kind, settings)
    return _unreachable(context) or _not_allowed(context, settings) or _unwanted(context, settings)


def refusal_of_copy(copy: DeliveryContext, settings: Settings) -> str | None:
    """Why an address in `cc` or `bcc` gets nothing."""
    if copy.kind.sensitive:
        return "The kind is sensitive."
    decision = _not_allowed(copy, settings) or _unwanted(copy, settings)
    return decision.detail if decision else None


def send_at(context: DeliveryContext, now: Instant) -> Transition | None:
    """A hold until the time that the sender chose, or until its origin lets it in."""
    moment = context.notification.options.send_at
    if moment is None or moment <= now:
        # Or else the end of quiet hours would let a whole audience into the lane at once.
        return context.gate.stop or context.gate.turn
    return Transition("scheduled", "send_at", f"Held until {to_text(moment)}, as the sender asked.", moment)


def quiet_hours(context: DeliveryContext, settings: Settings, now: Instant) -> Transition | None:
    # The inbox disturbs nobody, and a send without a user has no local time.
    if context.delivery.priority == "transactional" or context.delivery.channel == INBOX or context.user is None:
        return None
    hours = context.user.profile.quiet_hours or settings.defaults.quiet_hours
    if hours is None or (until := quiet_until(hours, zone := context.timezone(settings), now)) is None:
        return None
    return Transition("scheduled", "quiet_hours", f"Held until quiet hours end, at {hours.end} {zone}.", until)


def cap_period(context: DeliveryContext, settings: Settings, now: Instant) -> tuple[Instant, Instant] | None:
    """The period in which this delivery counts against a cap, if it is subject to one."""
    exempt = context.delivery.priority == "transactional" or context.notification.options.digest
    if context.kind.cap is None or context.user is None or exempt:
        return None
    return period_around(context.kind.cap.per, context.timezone(settings), now)


def over_cap(context: DeliveryContext, used: int, period_end: Instant) -> Transition | None:
    cap = context.kind.cap
    if cap is None or used < cap.limit:
        return None
    detail = f"The user has had {cap.limit} such messages on this channel this {cap.per}, which is the cap."
    if cap.over == "defer":
        return Transition("scheduled", "capped", f"{detail} Held until the next.", period_end)
    return Transition("skipped", "capped", detail)


def chosen_frequency(context: DeliveryContext) -> str | None:
    """Which of its kind's `digest_choices` the user has chosen."""
    if not (context.kind.digest_choices and context.user):
        return None
    return chosen_digest(context.user.preferences, context.notification.kind, context.kind, context.delivery.channel)


def digest_closes(frequency: Frequency, zone: str, now: Instant) -> Instant:
    return next_at(frequency.at, zone, now) if frequency.at else now + (frequency.window or 0)


def _without_rules(name: str, settings: Settings) -> Transition:
    if name in settings.retired_kinds:
        return Transition("skipped", "not_allowed", f"The kind {name} is retired.")
    detail = f"Held until the configuration has the kind {name}, or names it in `formerly` or `retired_kinds`."
    return Transition("scheduled", "unknown_kind", detail)


def _stopped_items(context: DeliveryContext, now: Instant) -> Transition | None:
    """Hands the digest back to the scheduler, which takes them out and queues the rest."""
    if not context.has_stopped_items:
        return None
    return Transition("scheduled", "merging", "Held to take out the items that have been stopped.", now)


def _unreachable(context: DeliveryContext) -> Transition | None:
    delivery = context.delivery
    if delivery.address is None:
        missing = "device" if delivery.channel == "push" else f"address for {delivery.channel}"
        return Transition("skipped", "no_address", f"The user has no {missing}.")
    if delivery.platform and context.device is None:
        return Transition("skipped", "no_address", "The device was removed, or now belongs to another user.")
    return None


def _not_allowed(context: DeliveryContext, settings: Settings) -> Transition | None:
    delivery = context.delivery
    channel, allow = settings.channels.get(delivery.channel), settings.recipients.allow
    address = delivery.address or ""
    if channel is None or not (channel.providers or settings.has_channel(delivery.channel, context.tenant)):
        return Transition("skipped", "not_allowed", "The channel is no longer configured.")
    guarded = allow is not None and delivery.channel != INBOX
    if guarded and not any(fnmatchcase(address.lower(), pattern) for pattern in allow or ()):
        return Transition("skipped", "not_allowed", "The address is not in `recipients.allow`.")
    if channel.countries is not None and country_of(address) not in channel.countries:
        return Transition("skipped", "not_allowed", "The number's country is not in `channels.sms.countries`.")
    return None


def _unwanted(context: DeliveryContext, settings: Settings) -> Transition | None:
    name, channel = context.notification.kind, context.delivery.channel
    if context.suppression and suppresses(context.suppression, context.kind):
        where = " for this tenant" if context.suppression.tenant else ""
        return Transition("skipped", "suppressed", f"The address is suppressed{where}: {context.suppression.reason}.")
    own, others = context.user.preferences if context.user else (), context.others
    if reason := objection(own, name, context.kind, channel, others):
        who = _who_objects(context)
        wording = "has turned off" if reason == "opted_out" else "has not opted in to"
        return Transition("skipped", reason, f"{who} {wording} {name} on {channel}.")
    if context.is_muted:
        return MUTED
    if (own or others) and context.notification.is_campaign_without_kind:
        for bulk in settings.bulk_kinds:
            if said_no(own, bulk, channel, others):
                return Transition("skipped", "opted_out", f"The campaign has no kind, and {bulk} is off on {channel}.")
    return None


def _who_objects(context: DeliveryContext) -> str:
    asked = context.notification.kind, context.kind, context.delivery.channel
    own, others = (
        [each for each in choices if each.set_at != BY_DEFAULT]
        for choices in (context.user.preferences if context.user else (), context.others)
    )
    if objection(own, *asked):
        return "The user"
    return "Someone with this address" if objection(own, *asked, others) else "By default, the tenant"
