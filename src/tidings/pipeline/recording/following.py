"""Keeps each campaign's recipients and counters in step with their deliveries. The ledger calls it."""

from collections import defaultdict
from collections.abc import Sequence

from tidings.model.campaigns import Fate, Recipient
from tidings.model.deliveries import Delivery
from tidings.model.ids import STEP
from tidings.model.statuses import FINAL
from tidings.store import Transaction, campaigns


def follow(tx: Transaction, changed: Sequence[Delivery]) -> None:
    by_campaign: defaultdict[int, list[Delivery]] = defaultdict(list)
    carried: defaultdict[int, dict[int, str]] = defaultdict(dict)  # Items whose digests have ended, with their users.
    for delivery in changed:
        # A claim changes no count, and is half of all changes.
        if delivery.notes.campaign_id is not None and delivery.status != "sending":
            by_campaign[delivery.notes.campaign_id].append(delivery)
        elif delivery.notes.campaign_items and delivery.status in FINAL:
            for id, item_id in delivery.notes.campaign_items:
                carried[id][item_id] = delivery.user_id or ""
    for id in sorted({*by_campaign, *carried}):
        _follow(tx, id, by_campaign[id], carried[id])


def _follow(tx: Transaction, id: int, changed: list[Delivery], carried: dict[int, str]) -> None:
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
