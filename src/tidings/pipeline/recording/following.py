"""Keeps each campaign's recipients and counters in step with their deliveries. The ledger calls it."""

from collections import defaultdict
from collections.abc import Sequence

from tidings.model.campaigns import Fate, Recipient
from tidings.model.deliveries import Delivery
from tidings.model.ids import STEP
from tidings.store import Transaction, campaigns


def follow(tx: Transaction, changed: Sequence[Delivery]) -> None:
    by_campaign: defaultdict[int, list[Delivery]] = defaultdict(list)
    for delivery in changed:
        # A claim changes no count, and is half of all changes.
        if delivery.notes.campaign_id is not None and delivery.status != "sending":
            by_campaign[delivery.notes.campaign_id].append(delivery)
    for id in sorted(by_campaign):
        _follow(tx, id, by_campaign[id])


def _follow(tx: Transaction, id: int, changed: list[Delivery]) -> None:
    recipients = campaigns.recipients_to_change(tx, id, {each.user_id or "" for each in changed if each.was})
    before = campaigns.tally(list(recipients.values()))
    for delivery in changed:
        user_id = delivery.user_id or ""
        if delivery.was is None and user_id not in recipients:
            recipients[user_id] = Recipient(user_id, delivery.notification_id, [])
            before["pending"] += 1
        if recipient := recipients.get(user_id):  # Else its campaign has been pruned.
            _note(recipient, delivery)
    changes = campaigns.tally(list(recipients.values()))
    changes.subtract(before)
    campaigns.save_recipients(tx, id, recipients.values())
    campaigns.count(tx, id, changes)
    tx.announce(campaigns.CHANGED)


def _note(recipient: Recipient, delivery: Delivery) -> None:
    number = delivery.id % STEP
    complained = delivery.notes.complained or any(each.complained for each in recipient.fates if each.number == number)
    fate = Fate(number, delivery.channel, delivery.status, delivery.reason, complained)
    recipient.fates = [*(each for each in recipient.fates if each.number != fate.number), fate]
