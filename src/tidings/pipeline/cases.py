"""Gathers what the rules need to know about a batch of deliveries, in a few statements."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.users import User
from tidings.pipeline.core import Core
from tidings.pipeline.kinds import Kinds
from tidings.pipeline.recipients import opt_outs
from tidings.rules.decisions import STOPS, Case
from tidings.store import Transaction, campaigns, notifications, suppressions, users


def load_cases(tx: Transaction, core: Core, deliveries: Sequence[Delivery]) -> list[Case]:
    recalled = [tx.recall.take(each) for each in deliveries]
    read = iter(_read(tx, core, [each for each, case in zip(deliveries, recalled, strict=True) if case is None]))
    cases = [case or next(read) for case in recalled]
    statuses = campaigns.statuses(tx, {id for case in cases if (id := case.notification.campaign_id)})
    for case in cases if statuses else ():
        case.campaign = statuses.get(case.notification.campaign_id or 0)
    if digests := [case for case in cases if case.delivery.notes.campaign_items]:
        _add_stopped_items(tx, digests)
    return cases


def _add_stopped_items(tx: Transaction, digests: Sequence[Case]) -> None:
    statuses = campaigns.statuses(tx, {id for case in digests for id, _ in case.delivery.notes.campaign_items})
    for case in digests:
        case.has_stopped_items = any(statuses.get(id) in STOPS for id, _ in case.delivery.notes.campaign_items)


def _read(tx: Transaction, core: Core, deliveries: Sequence[Delivery]) -> list[Case]:
    sent = notifications.by_id(tx, {delivery.notification_id for delivery in deliveries})
    people = users.by_id(tx, {delivery.user_id for delivery in deliveries if delivery.user_id is not None})
    kinds = Kinds(tx, core.settings)
    cases = [case_for(kinds, each, sent[each.notification_id], people) for each in deliveries]
    devices = users.devices_by_token(tx, {each.address or "" for each in deliveries if each.platform})
    for case in cases if devices else ():
        device = devices.get(case.delivery.address or "")
        case.device = device if device and device.user_id == case.delivery.user_id else None
    add_consent(tx, core, kinds, cases)
    return cases


def case_for(kinds: Kinds, delivery: Delivery, notification: Notification, people: Mapping[str, User]) -> Case:
    """Also brings the address up to date: a message goes where its user is now, not where they were."""
    user, to = people.get(delivery.user_id or ""), notification.options.to
    if to:
        delivery.readdress(to[delivery.channel])
    elif delivery.channel == INBOX:
        delivery.readdress(user.id if user else None)
    elif delivery.channel != "push":
        delivery.readdress(user.profile.address_for(delivery.channel) if user else None)
    if user and user.preferences:
        user = kinds.user(user, notification.kind)
    return Case(delivery, notification, kinds.rules(notification.kind), user)


def add_consent(tx: Transaction, core: Core, kinds: Kinds, cases: Sequence[Case]) -> None:
    """What is known of each address: its suppression, and what other people have chosen for it."""
    keys = [core.keyring.address(case.delivery.channel, case.delivery.address or "") for case in cases]
    if found := suppressions.by_key(tx, keys):
        for case, key in zip(cases, keys, strict=True):
            case.suppression = found.get(key)
    asked: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for case, key in zip(cases, keys, strict=True):
        if (address := case.delivery.address) and _asks_others(case):
            asked[case.delivery.channel][key] = address
    for channel, addresses in asked.items():
        said = opt_outs.said_at(tx, channel, addresses)
        for case, key in zip(cases, keys, strict=True) if said else ():
            if key in said and _asks_others(case):
                case.others = opt_outs.of_others(said[key], case.delivery.user_id, kinds, case.notification.kind)


def _asks_others(case: Case) -> bool:
    is_optional = case.kind.optional or case.notification.is_campaign_without_kind
    return is_optional and (case.delivery.channel in opt_outs.PERSONAL or case.notification.options.to is not None)
