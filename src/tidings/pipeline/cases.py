"""Gathers what the rules need to know about a batch of deliveries, in a few statements."""

from collections.abc import Mapping, Sequence

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.users import User
from tidings.pipeline.core import Core
from tidings.rules.decisions import Case
from tidings.store import Transaction, campaigns, notifications, suppressions, users


def load_cases(tx: Transaction, core: Core, deliveries: Sequence[Delivery]) -> list[Case]:
    recalled = [tx.recall.take(each) for each in deliveries]
    read = iter(_read(tx, core, [each for each, case in zip(deliveries, recalled, strict=True) if case is None]))
    cases = [case or next(read) for case in recalled]
    statuses = campaigns.statuses(tx, {id for case in cases if (id := case.notification.campaign_id)})
    for case in cases if statuses else ():
        case.campaign = statuses.get(case.notification.campaign_id or 0)
    return cases


def _read(tx: Transaction, core: Core, deliveries: Sequence[Delivery]) -> list[Case]:
    sent = notifications.by_id(tx, {delivery.notification_id for delivery in deliveries})
    people = users.by_id(tx, {delivery.user_id for delivery in deliveries if delivery.user_id is not None})
    cases = [case_for(core, each, sent[each.notification_id], people) for each in deliveries]
    devices = users.devices_by_token(tx, {each.address or "" for each in deliveries if each.platform})
    for case in cases if devices else ():
        device = devices.get(case.delivery.address or "")
        case.device = device if device and device.user_id == case.delivery.user_id else None
    add_suppressions(tx, core, cases)
    return cases


def case_for(core: Core, delivery: Delivery, notification: Notification, people: Mapping[str, User]) -> Case:
    """Also brings the address up to date: a message goes where its user is now, not where they were."""
    user, to = people.get(delivery.user_id or ""), notification.options.to
    if to:
        delivery.address = to[delivery.channel]
    elif delivery.channel == INBOX:
        delivery.address = user.id if user else None
    elif delivery.channel != "push":
        delivery.address = user.profile.address_for(delivery.channel) if user else None
    return Case(delivery, notification, core.settings.kind(notification.kind), user)


def add_suppressions(tx: Transaction, core: Core, cases: Sequence[Case]) -> None:
    keys = [core.keyring.address(case.delivery.channel, case.delivery.address or "") for case in cases]
    if found := suppressions.by_key(tx, keys):
        for case, key in zip(cases, keys, strict=True):
            case.suppression = found.get(key)
