"""Who follows a topic, and which topics a user follows or has muted."""

from collections.abc import Sequence

from tidings.model.addresses import parse_ids, parse_user_id
from tidings.model.problems import Invalid
from tidings.model.topics import SubscriberChanges, SubscriptionView, TopicView
from tidings.model.users import EVERY, ChoiceScope
from tidings.recipients.profiles import no_such_user
from tidings.recipients.tenants import known_tenant
from tidings.rules.consent import is_muted
from tidings.store import Transaction
from tidings.store.queries import scoped_choices, topics, users
from tidings.store.queries.topics import Subscription


def change(tx: Transaction, tenant: str | None, name: str, changes: SubscriberChanges) -> TopicView:
    """All of the changes are made, or none."""
    parse_user_id(name, "name")
    known_tenant(tx, tenant)
    added, removed = parse_ids(changes.add, "add"), parse_ids(changes.remove, "remove")
    if both := {*added} & {*removed}:
        raise Invalid(f"`add` and `remove` both name {min(both)!r}. Leave it out of one.")
    known = users.to_change(tx, added)  # Locked, so that an erasure cannot miss a subscription.
    for index, id in enumerate(added):
        if id not in known or known[id].erasing:
            raise Invalid(f"`add[{index}]`: {no_such_user(id)}", code="unknown_user")
    topics.subscribe(tx, tenant or "", name, {*added})
    topics.unsubscribe(tx, tenant or "", name, removed)
    return TopicView(name, tenant, topics.sizes(tx, tenant or "", [name])[name])


def describe(tx: Transaction, found: Sequence[Subscription]) -> list[SubscriptionView]:
    scopes = [ChoiceScope(each.user_id, each.tenant, each.topic) for each in found]
    choices = scoped_choices.standing(tx, scopes)
    return [
        SubscriptionView(each.topic, each.tenant or None, is_muted(choices.get(each, []), EVERY)) for each in scopes
    ]
