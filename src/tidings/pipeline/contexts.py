"""Gathers what the rules need to know about a batch of deliveries, in a few statements."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.users import User
from tidings.recipients import opt_outs
from tidings.rules.decisions import OPEN, DeliveryContext
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import notifications, suppressions, users


def load_contexts(tx: Transaction, runtime: Runtime, deliveries: Sequence[Delivery]) -> list[DeliveryContext]:
    contexts = tx.verbs.contexts(deliveries, partial(_read, tx, runtime))
    pairs = [(id, each.id) for each in deliveries if (id := each.notes.origin_id)]
    pairs += [pair for each in deliveries for pair in each.notes.origin_items]
    gates = runtime.origins.gates(tx, runtime, pairs) if pairs else {}
    for context in contexts if pairs else ():
        context.gate = gates.get(context.delivery.id, OPEN)
        context.has_stopped_items = any(gates.get(id, OPEN).stop for _, id in context.delivery.notes.origin_items)
    return contexts


def _read(tx: Transaction, runtime: Runtime, deliveries: Sequence[Delivery]) -> list[DeliveryContext]:
    sent = notifications.by_id(tx, {delivery.notification_id for delivery in deliveries})
    people = users.by_id(tx, {delivery.user_id for delivery in deliveries if delivery.user_id is not None})
    kinds = Kinds(tx, runtime.settings)
    contexts = [context_for(kinds, each, sent[each.notification_id], people) for each in deliveries]
    devices = users.devices_by_token(tx, {each.address or "" for each in deliveries if each.platform})
    for context in contexts if devices else ():
        device = devices.get(context.delivery.address or "")
        context.device = device if device and device.user_id == context.delivery.user_id else None
    add_consent(tx, runtime, kinds, contexts)
    return contexts


def context_for(
    kinds: Kinds, delivery: Delivery, notification: Notification, people: Mapping[str, User]
) -> DeliveryContext:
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
    return DeliveryContext(delivery, notification, kinds.rules(notification.kind), user)


def add_consent(tx: Transaction, runtime: Runtime, kinds: Kinds, contexts: Sequence[DeliveryContext]) -> None:
    """What is known of each address: its suppression, and what other people have chosen for it."""
    keys = [runtime.keyring.address(context.delivery.channel, context.delivery.address or "") for context in contexts]
    if found := suppressions.by_key(tx, keys):
        for context, key in zip(contexts, keys, strict=True):
            context.suppression = found.get(key)
    asked: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for context, key in zip(contexts, keys, strict=True):
        if (address := context.delivery.address) and _asks_others(context):
            asked[context.delivery.channel][key] = address
    for channel, addresses in asked.items():
        said = opt_outs.said_at(tx, channel, addresses)
        for context, key in zip(contexts, keys, strict=True) if said else ():
            if key in said and _asks_others(context):
                context.others = opt_outs.of_others(
                    said[key], context.delivery.user_id, kinds, context.notification.kind
                )


def _asks_others(context: DeliveryContext) -> bool:
    is_optional = context.kind.optional or context.notification.is_campaign_without_kind
    return is_optional and (
        context.delivery.channel in opt_outs.PERSONAL or context.notification.options.to is not None
    )
