"""Campaigns as the pipeline sees them: each holds back its deliveries, and keeps its recipients and counts in step."""

from collections.abc import Collection, Sequence

from tidings.features.campaigns import engagement
from tidings.model.campaigns import CampaignStatus, Fate, Recipient
from tidings.model.deliveries import Delivery
from tidings.model.ids import STEP
from tidings.model.transitions import Transition
from tidings.rules.decisions import CANCELLED, Gate
from tidings.runtime.origins import ByOrigin, Origin
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import campaigns
from tidings.store.queries.engagements import Action

AWAIT_TURN = Gate(turn=Transition("scheduled", "campaign", "Waiting for its turn in its campaign."))
_GATES: dict[CampaignStatus, Gate] = {
    "running": AWAIT_TURN,
    "paused": Gate(stop=Transition("scheduled", "campaign", "Held while its campaign is paused.")),
    "cancelled": Gate(stop=CANCELLED),
}


class CampaignOrigin(Origin):
    def gates(self, tx: Transaction, runtime: Runtime, deliveries: ByOrigin[int]) -> dict[int, Gate]:
        statuses = campaigns.statuses(tx, list(deliveries))
        return {each: _GATES[status] for id, status in statuses.items() if status in _GATES for each in deliveries[id]}

    def record(self, tx: Transaction, changed: ByOrigin[Delivery], digests: ByOrigin[Delivery]) -> None:
        for id, own in changed.items():
            items = ((each, pair) for each in digests[id] for pair in each.notes.origin_items)
            _count(tx, id, own, {item: digest.user_id or "" for digest, (origin, item) in items if origin == id})

    def engaged(self, tx: Transaction, action: Action, notifications: ByOrigin[int], url: str | None) -> None:
        for id, own in notifications.items():
            engagement.record(tx, id, action, own, url)

    def keep_going(self, tx: Transaction, ids: Collection[int]) -> None:
        for id in ids:
            campaigns.get(tx, id, to_change=True)


def _count(tx: Transaction, id: int, changed: Sequence[Delivery], carried: dict[int, str]) -> None:
    """`carried` are the items whose digests have ended, with their users."""
    known = {each.user_id or "" for each in changed if each.was} | set(carried.values())
    recipients = campaigns.recipients_to_change(tx, id, known)
    before = campaigns.tally(list(recipients.values()))
    for delivery in changed:
        user_id = delivery.user_id or ""
        if delivery.was is None and user_id not in recipients:
            recipients[user_id] = Recipient(user_id, delivery.notification_id, [])
            before["pending"] += 1
        if recipient := recipients.get(user_id):  # Else its campaign has been pruned.
            _note(recipient, delivery)
    for recipient in recipients.values() if carried else ():
        for fate in recipient.fates:
            fate.in_digest &= recipient.notification_id + fate.number not in carried
    changes = campaigns.tally(list(recipients.values()))
    changes.subtract(before)
    campaigns.save_recipients(tx, id, recipients.values())
    campaigns.count(tx, id, changes)
    tx.announce(campaigns.CHANGED)


def _note(recipient: Recipient, delivery: Delivery) -> None:
    number = delivery.id % STEP
    complained = delivery.notes.complained or any(each.complained for each in recipient.fates if each.number == number)
    fate = Fate(number, delivery.channel, delivery.status, delivery.reason, complained, delivery.reason == "merged")
    recipient.fates = [*(each for each in recipient.fates if each.number != fate.number), fate]
