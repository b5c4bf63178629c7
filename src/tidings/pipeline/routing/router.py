"""Turns each accepted notification into deliveries: one per channel, and for push one per device."""

from collections.abc import Mapping, Sequence

from tidings.model.deliveries import Delivery, Notes
from tidings.model.notifications import Notification
from tidings.model.statuses import Priority
from tidings.model.templates import Template
from tidings.model.time import Instant
from tidings.model.users import Device, User
from tidings.pipeline.accepting.drafts import asked_channels
from tidings.pipeline.cases import add_suppressions, case_for
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.routing.admission import Admission
from tidings.rules.decisions import Case
from tidings.store import Transaction, notifications, users

BATCH = 300


class Router(Loop):
    def __init__(self, core: Core, priority: Priority) -> None:
        super().__init__(core, notifications.accepted_topic(priority))
        self._priority = priority

    async def step(self) -> Instant | None:
        routed = await self.core.db.write(lambda tx: route_next(tx, self.core, self._priority), self._priority)
        return 0 if routed == BATCH else None


def route_next(tx: Transaction, core: Core, priority: Priority) -> int:
    batch = notifications.unrouted(tx, priority, BATCH)
    if batch:
        route(tx, core, batch)
        notifications.mark_routed(tx, priority, [each.id for each in batch])
    return len(batch)


def route(tx: Transaction, core: Core, batch: Sequence[Notification]) -> None:
    people = users.by_id(tx, {each.user_id for each in batch if each.user_id is not None})
    Admission(tx, core, fan_out(tx, core, batch, people)).save()


def fan_out(tx: Transaction, core: Core, batch: Sequence[Notification], people: Mapping[str, User]) -> list[Case]:
    templates = core.catalog.versions(tx, {each.template_id for each in batch})
    asked = [(each, _channels(core, each, templates.get(each.template_id or 0))) for each in batch]
    devices = users.devices_of(tx, {each.user_id or "" for each, channels in asked if "push" in channels})
    cases = []
    for notification, channels in asked:
        owned = [] if notification.options.to else devices.get(notification.user_id or "", [])
        reachable = [device for device in owned if ("push", device.platform) in core.routes]
        for index, (channel, device) in enumerate(_targets(channels, reachable), start=1):
            case = case_for(core, _delivery(tx, core, notification, index, channel, device), notification, people)
            case.device = device
            cases.append(case)
    add_suppressions(tx, core, cases)
    return cases


def _channels(core: Core, notification: Notification, template: Template | None) -> list[str]:
    """If the configuration has changed so that none is left, a skipped delivery must still say so."""
    asked = asked_channels(notification, template, core.settings.kind(notification.kind))
    return [channel for channel in asked if channel in core.settings.channels] or asked[:1] or ["none"]


def _targets(channels: list[str], devices: list[Device]) -> list[tuple[str, Device | None]]:
    return [
        (channel, device) for channel in channels for device in (devices if channel == "push" and devices else [None])
    ]


def _delivery(
    tx: Transaction, core: Core, notification: Notification, index: int, channel: str, device: Device | None
) -> Delivery:
    return Delivery(
        id=notification.id + index,
        user_id=notification.user_id,
        channel=channel,
        platform=device.platform if device else "",
        priority=notification.priority,
        address=device.token if device else None,
        due_at=tx.now,
        notes=Notes(
            expires_at=notification.options.expires_at,
            sensitive=core.settings.kind(notification.kind).sensitive,
            campaign_id=notification.campaign_id,
        ),
    )
