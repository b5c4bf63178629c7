"""Turns each accepted notification into deliveries: one per channel, and for push one per device."""

from collections.abc import Mapping, Sequence

from tidings.model.deliveries import Delivery, Notes
from tidings.model.notifications import Notification
from tidings.model.templates import Template
from tidings.model.tenants import Tenant
from tidings.model.time import Instant
from tidings.model.transitions import Transition
from tidings.model.users import Device, User
from tidings.pipeline.contexts import add_consent, context_for
from tidings.pipeline.ledger import ledger
from tidings.pipeline.route.admission import Admission
from tidings.pipeline.route.channels import asked_channels
from tidings.rules.apps import lane_platform
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import tenants, users

NO_CHANNEL = "none"


def add_and_route(
    tx: Transaction, runtime: Runtime, new: Sequence[Notification], people: Mapping[str, User] | None = None
) -> None:
    if new:
        tx.verbs.add_notifications(new)
        route(tx, runtime, new, people)
        runtime.meter.count_accepted(tx, new)


def route(
    tx: Transaction,
    runtime: Runtime,
    batch: Sequence[Notification],
    people: Mapping[str, User] | None = None,
) -> None:
    """`people` are their users, if this transaction has read them already."""
    if people is None:
        people = users.by_id(tx, {each.user_id for each in batch if each.user_id is not None})
    Admission(tx, runtime, fan_out(tx, runtime, batch, people)).save()


def fail_unrouted(tx: Transaction, runtime: Runtime, notification: Notification, detail: str) -> None:
    """Gives a notification that cannot be routed the one delivery that says so."""
    delivery = _delivery(notification.id + 1, notification, NO_CHANNEL, None, tx.now)
    delivery.notes.sensitive = Kinds(tx, runtime.settings).rules(notification.kind).sensitive
    delivery.move(Transition("failed", reason="internal_error", detail=detail), tx.now)
    ledger.record(tx, runtime, [delivery])


def fan_out(
    tx: Transaction, runtime: Runtime, batch: Sequence[Notification], people: Mapping[str, User]
) -> list[DeliveryContext]:
    templates = runtime.catalog.versions(tx, {each.template_id for each in batch})
    kinds = Kinds(tx, runtime.settings)
    known = tenants.by_id(tx, {each.tenant for each in batch})
    asked = _with_channels(runtime, kinds, batch, templates, known)
    devices = users.devices_of(tx, {each.user_id or "" for each, channels in asked if "push" in channels})
    contexts = []
    for notification, channels in asked:
        id = notification.id
        for channel in channels:
            for device in (
                _reachable(runtime, notification, devices, known.get(notification.tenant))
                if channel == "push"
                else (None,)
            ):
                id += 1
                context = context_for(kinds, _delivery(id, notification, channel, device, tx.now), notification, people)
                context.device = device
                context.delivery.notes.sensitive = context.kind.sensitive or notification.options.sensitive
                if device:
                    context.delivery.platform = _platform(runtime, device)
                contexts.append(context)
    add_consent(tx, runtime, kinds, contexts, known)
    return contexts


def _with_channels(
    runtime: Runtime,
    kinds: Kinds,
    batch: Sequence[Notification],
    templates: Mapping[int, Template],
    known: Mapping[str, Tenant],
) -> list[tuple[Notification, list[str]]]:
    asked: list[tuple[Notification, list[str]]] = []
    last = None
    for each in batch:
        tenant = known.get(each.tenant)
        shape = (each.template_id, each.kind, each.options, tenant and tenant.pools)
        if shape != last:  # Most are like the one before.
            last, channels = shape, _channels(runtime, kinds, each, templates.get(each.template_id or 0), tenant)
        asked.append((each, channels))
    return asked


def _channels(
    runtime: Runtime, kinds: Kinds, notification: Notification, template: Template | None, tenant: Tenant | None
) -> list[str]:
    """If the configuration has changed so that none is left, a skipped delivery must still say so."""
    asked = asked_channels(notification.options, template, kinds.rules(notification.kind))
    return [channel for channel in asked if runtime.settings.has_channel(channel, tenant)] or asked[:1] or [NO_CHANNEL]


def _reachable(
    runtime: Runtime, notification: Notification, devices: Mapping[str, list[Device]], tenant: Tenant | None
) -> Sequence[Device | None]:
    owned = [] if notification.options.to else devices.get(notification.user_id or "", [])
    return [
        device
        for device in owned
        if ("push", _platform(runtime, device)) in runtime.routes or (tenant and tenant.serves("push", device.platform))
    ] or [None]


def _platform(runtime: Runtime, device: Device) -> str:
    return lane_platform(runtime.routes, device.platform, device.app)


def _delivery(id: int, notification: Notification, channel: str, device: Device | None, now: Instant) -> Delivery:
    platform, address = (device.platform, device.token) if device else ("", None)
    options = notification.options
    notes = Notes(expires_at=options.expires_at, origin_id=notification.origin_id, size=options.size)
    return Delivery(
        id,
        notification.user_id,
        channel,
        platform,
        notification.priority,
        address,
        now,
        notes=notes,
        tenant=notification.tenant,
    )
