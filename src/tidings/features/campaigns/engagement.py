"""What a campaign's recipients did with it. Each counts once for an action, and once for each link that they follow."""

from collections.abc import Sequence

from tidings.model.campaigns import LinkClicks
from tidings.store import Transaction
from tidings.store.queries import campaigns, notifications
from tidings.store.queries.campaigns import OTHER_LINKS, Engaged
from tidings.store.queries.engagements import Action

MAX_LINKS = 100  # A template can give each recipient links of their own.
LONGEST_LINK = 500


def record(tx: Transaction, id: int, action: Action, notification_ids: Sequence[int], url: str | None) -> None:
    user_ids = {each.user_id for each in notifications.by_id(tx, notification_ids).values() if each.user_id}
    first = 0
    for recipient in campaigns.engaged_to_change(tx, id, user_ids):
        is_first = action not in recipient.actions
        if is_first:
            recipient.actions.append(action)
            first += 1
        if (url and _follow(tx, id, recipient, url[:LONGEST_LINK])) or is_first:
            campaigns.save_engaged(tx, id, recipient)
    campaigns.count(tx, id, {action: first})


def links(tx: Transaction, id: int) -> list[LinkClicks]:
    clicks = campaigns.link_clicks(tx, id)
    others = clicks.pop(OTHER_LINKS, 0)
    named = [LinkClicks(url, count) for url, count in sorted(clicks.items(), key=lambda pair: (-pair[1], pair[0]))]
    return [*named, LinkClicks(None, others)] if others else named


def _follow(tx: Transaction, id: int, recipient: Engaged, url: str) -> bool:
    """Returns whether that was news."""
    if url in recipient.links:
        return False
    known = campaigns.link_clicks(tx, id, to_change=True).keys() - {OTHER_LINKS}
    name = url if url in known or len(known) < MAX_LINKS else OTHER_LINKS
    if name in recipient.links:
        return False
    recipient.links.append(name)
    campaigns.count_link(tx, id, name)
    return True
