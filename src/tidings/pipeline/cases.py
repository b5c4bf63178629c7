"""Gathers what the rules need to know about a batch of deliveries, in a few statements."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.users import User
from tidings.pipeline.core import Core
from tidings.pipeline.kinds import Kinds
from tidings.pipeline.recipients import opt_outs
from tidings.rules.decisions import OPEN, Case
from tidings.store import Transaction, notifications, suppressions, users


def load_cases(tx: Transaction, core: Core, deliveries: Sequence[Delivery]) -> list[Case]:
    cases = tx.verbs.contexts(deliveries, partial(_read, tx, core))
    ids = {id for each in deliveries if (id := each.notes.origin_id)}
    ids.update(id for each in deliveries if each.notes.origin_items for id, _ in each.notes.origin_items)
    gates = core.origins.gates(tx, ids) if ids else {}
    for case in cases if ids else ():
        notes = case.delivery.notes
        case.gate = gates.get(notes.origin_id or 0, OPEN)
        case.has_stopped_items = any(gates.get(id, OPEN).stop for id, _ in notes.origin_items)
    return cases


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
