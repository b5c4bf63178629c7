"""Gathers what the rules need to know about a batch of deliveries, in a few statements."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.tenants import Tenant
from tidings.model.transitions import Transition
from tidings.model.users import ChoiceScope, User
from tidings.recipients import opt_outs
from tidings.rules.consent import InTenant, is_muted, widest
from tidings.rules.decisions import MUTED, OPEN, DeliveryContext
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import notifications, scoped_choices, suppressions, tenants, users


def load_contexts(tx: Transaction, runtime: Runtime, deliveries: Sequence[Delivery]) -> list[DeliveryContext]:
    contexts = tx.verbs.contexts(deliveries, partial(_read, tx, runtime))
    pairs = [(id, each.id) for each in deliveries if (id := each.notes.origin_id)]
    gates = runtime.origins.gates(tx, runtime, pairs) if pairs else {}
    for context in contexts if pairs else ():
        context.gate = gates.get(context.delivery.id, OPEN)
    if digests := [each for each in contexts if each.delivery.notes.origin_items or each.delivery.notes.topic_items]:
        stops = stopped_items(tx, runtime, digests)
        for context in digests:
            context.has_stopped_items = not stops.keys().isdisjoint(context.delivery.notes.stoppable_items)
    return contexts


def stopped_items(tx: Transaction, runtime: Runtime, digests: Sequence[DeliveryContext]) -> dict[int, Transition]:
    """Why items of these digests must not leave any more, by their deliveries' ids."""
    asked = [(each, _scope(each, topic), id) for each in digests for topic, id in each.delivery.notes.topic_items]
    mutes = scoped_choices.standing(tx, {scope for _, scope, _ in asked})
    stops = {id: MUTED for each, scope, id in asked if is_muted(mutes.get(scope, ()), each.delivery.channel)}
    gates = runtime.origins.gates(tx, runtime, [pair for each in digests for pair in each.delivery.notes.origin_items])
    return stops | {id: gate.stop for id, gate in gates.items() if gate.stop}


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


def add_consent(
    tx: Transaction,
    runtime: Runtime,
    kinds: Kinds,
    contexts: Sequence[DeliveryContext],
    known: Mapping[str, Tenant] | None = None,
) -> None:
    """What is known of each address: its suppression, and what other people have chosen for it. Then tenants and mutes.

    `known` are their tenants, if this transaction has read them already.
    """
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
    if of_tenants := [pair for pair in zip(contexts, keys, strict=True) if pair[0].delivery.tenant]:
        known = known or tenants.by_id(tx, {context.delivery.tenant for context, _ in of_tenants})
        _add_tenants(tx, runtime, kinds, known, of_tenants)
    if about_topics := [context for context in contexts if context.notification.options.about]:
        _add_mutes(tx, about_topics)


def _add_tenants(
    tx: Transaction,
    runtime: Runtime,
    kinds: Kinds,
    known: Mapping[str, Tenant],
    keyed: list[tuple[DeliveryContext, int]],
) -> None:
    """Lays what holds in each one's tenant over what holds everywhere. Each comes with the key of its address."""
    keyed = [(context, runtime.keyring.within(context.delivery.tenant, key)) for context, key in keyed]
    suppressed = suppressions.by_key(tx, [key for _, key in keyed])
    chosen = scoped_choices.standing(tx, {_scope(context) for context, _ in keyed if context.user})
    asked: defaultdict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
    for context, key in keyed:
        if (address := context.delivery.address) and _asks_others(context):
            asked[context.delivery.channel][key] = address, context.delivery.tenant
    said = {key: each for pair in asked.items() for key, each in opt_outs.said_in_tenants(tx, *pair).items()}
    for context, key in keyed:
        context.tenant = tenant = known.get(context.delivery.tenant)
        if key in suppressed:
            context.suppression = widest([context.suppression, suppressed[key]])
        own = chosen.get(_scope(context), []) if chosen else []
        if tenant and (own or tenant.preferences or key in said):
            name = context.notification.kind
            others = opt_outs.of_others(said.get(key, ()), context.delivery.user_id, kinds, name)
            _lay_over(context, InTenant(kinds.choices(own, name), others, kinds.choices(tenant.preferences, name)))


def _lay_over(context: DeliveryContext, within: InTenant) -> None:
    user = context.user
    own, context.others = within.over(
        user.preferences if user else (), context.others, context.kind, context.delivery.channel
    )
    if user:
        context.user = replace(user, preferences=own)
    elif context.notification.user_id is None:  # The defaults hold for a guest too, though not for a copy's reader.
        context.others = [*own, *context.others]


def _add_mutes(tx: Transaction, contexts: list[DeliveryContext]) -> None:
    asked = [
        (context, _scope(context, topic))
        for context in contexts
        if context.user and context.kind.optional
        for topic in context.notification.options.about or ()
    ]
    mutes = scoped_choices.standing(tx, {scope for _, scope in asked})
    for context, scope in asked if mutes else ():
        context.is_muted |= is_muted(mutes.get(scope, ()), context.delivery.channel)


def _scope(context: DeliveryContext, topic: str = "") -> ChoiceScope:
    return ChoiceScope(context.delivery.user_id or "", context.delivery.tenant, topic)


def _asks_others(context: DeliveryContext) -> bool:
    is_optional = context.kind.optional or context.notification.is_campaign_without_kind
    return is_optional and (
        context.delivery.channel in opt_outs.PERSONAL or context.notification.options.to is not None
    )
