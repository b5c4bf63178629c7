"""Campaigns, what has become of each recipient, and the counters that add those up."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from tidings.model.campaigns import Campaign, CampaignStatus, Fate, Recipient
from tidings.model.ids import LAST_ID
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries import audiences, counters

CHANGED = "campaigns"  # The topic on which the feeder hears that it may have something to do.
OTHER_LINKS = "other"  # Stands for the links that are not told apart.
ERASED = "erased/"  # Before a status, counts the recipients in it whose rows are gone.

_FIELDS = Campaign.__struct_fields__
_CHANGING = ("status", "send_at", "fed_up_to", "next_at", "forgiven", "paused_because", "started_at", "ended_at")


class ResultRow(Struct, array_like=True):
    user_id: str
    email: str | None
    phone: str | None
    notification_id: int | None
    fates: list[Fate] | None
    actions: list[str] | None


class Engaged(Struct, array_like=True):
    """What a recipient has done with their message."""

    user_id: str
    actions: list[str]
    links: list[str]


class Followed(Struct, array_like=True):
    id: int  # The campaign's.
    links: list[str]


def add(tx: Transaction, campaign: Campaign) -> None:
    values = ", ".join(f":{name}" for name in _FIELDS)
    tx.run(f"INSERT INTO campaigns ({', '.join(_FIELDS)}) VALUES ({values})", **asdict(campaign))
    count(tx, campaign.id, {"pending": campaign.size})


def save(tx: Transaction, campaign: Campaign) -> None:
    sql = f"UPDATE campaigns SET {', '.join(f'{name} = :{name}' for name in _CHANGING)} WHERE id = :id"
    tx.run(sql, id=campaign.id, **{name: getattr(campaign, name) for name in _CHANGING})


def get(tx: Transaction, id: int, *, to_change: bool = False) -> Campaign | None:
    return tx.one(Campaign, "SELECT * FROM campaigns WHERE id = :id AND NOT pruned" + " FOR UPDATE" * to_change, id=id)


def by_key(tx: Transaction, key: int, since: Instant) -> Campaign | None:
    tx.lock("idempotency", [key])
    sql = "SELECT * FROM campaigns WHERE idempotency_key = :key AND created_at > :since AND NOT pruned"
    return tx.one(Campaign, sql, key=key, since=since)


def page(
    tx: Transaction, status: CampaignStatus | None, tenant: str | None, before: int | None, limit: int
) -> list[Campaign]:
    sql = """SELECT * FROM campaigns WHERE NOT pruned AND id < :before AND status = coalesce(:status, status)
             AND tenant = coalesce(:tenant, tenant) ORDER BY id DESC LIMIT :limit"""
    return tx.all(Campaign, sql, status=status, tenant=tenant, before=before or LAST_ID, limit=limit)


def under_way(tx: Transaction) -> list[Campaign]:
    sql = "SELECT * FROM campaigns WHERE ended_at IS NULL AND status NOT IN ('draft', 'paused') ORDER BY id"
    return tx.all(Campaign, sql)


def statuses(tx: Transaction, ids: Collection[int]) -> dict[int, CampaignStatus]:
    return dict(tx.rows("SELECT id, status FROM campaigns WHERE id IN batch(:ids, id bigint)", ids=ids)) if ids else {}


def first_to(tx: Transaction, audience_id: int) -> int | None:
    id: int | None = tx.value("SELECT min(id) FROM campaigns WHERE audience_id = :id AND NOT pruned", id=audience_id)
    return id


def count(tx: Transaction, id: int, changes: Mapping[str, int]) -> None:
    counters.add(tx, {f"campaign/{id}/{name}": change for name, change in changes.items()})


def totals(tx: Transaction, id: int) -> Counter[str]:
    return Counter(counters.under(tx, f"campaign/{id}"))


def recipients_to_change(tx: Transaction, id: int, user_ids: Collection[str]) -> dict[str, Recipient]:
    sql = """SELECT * FROM recipients WHERE campaign_id = :id AND user_id IN batch(:users, id text)
             ORDER BY user_id FOR UPDATE"""
    return {each.user_id: each for each in tx.all(Recipient, sql, id=id, users=user_ids)} if user_ids else {}


def save_recipients(tx: Transaction, id: int, recipients: Collection[Recipient]) -> None:
    tx.run(
        """INSERT INTO recipients (campaign_id, user_id, notification_id, fates, waits_for) SELECT :id, b.*
           FROM batch(:rows, user_id text, notification_id bigint, fates json, waits_for text) AS b WHERE true
           ON CONFLICT (campaign_id, user_id) DO UPDATE SET fates = excluded.fates, waits_for = excluded.waits_for""",
        id=id,
        rows=[(each.user_id, each.notification_id, each.fates, each.waits_for) for each in recipients],
    )


def engaged_to_change(tx: Transaction, id: int, user_ids: Collection[str]) -> list[Engaged]:
    sql = """SELECT * FROM recipients WHERE campaign_id = :id AND user_id IN batch(:users, id text)
             ORDER BY user_id FOR UPDATE"""
    return tx.all(Engaged, sql, id=id, users=user_ids)


def save_engaged(tx: Transaction, id: int, each: Engaged) -> None:
    sql = "UPDATE recipients SET actions = :actions, links = :links WHERE campaign_id = :id AND user_id = :user_id"
    tx.run(sql, id=id, **asdict(each))


def links_followed_by(tx: Transaction, user_id: str) -> list[Followed]:
    sql = """SELECT c.id, r.links FROM campaigns AS c
             CROSS JOIN recipients AS r ON (r.campaign_id = c.id AND r.user_id = :user) ORDER BY c.id"""
    return [each for each in tx.all(Followed, sql, user=user_id) if each.links]


def link_clicks(tx: Transaction, id: int, *, to_change: bool = False) -> dict[str, int]:
    if to_change:
        tx.lock("campaign_links", [id])
    return counters.under(tx, f"campaign_links/{id}")


def count_link(tx: Transaction, id: int, url: str) -> None:
    counters.add(tx, {f"campaign_links/{id}/{url}": 1})


def drop_of_tenant(tx: Transaction, tenant: str) -> None:
    """They are gone at once, and retention clears away their rows."""
    sql = """UPDATE campaigns SET status = 'cancelled', pruned = true, ended_at = :now, data = '{}'
             WHERE tenant = :tenant AND NOT pruned"""
    tx.run(sql, tenant=tenant, now=tx.now)


def live_deliveries(tx: Transaction, id: int, limit: int, *, awaiting_turn: bool = False) -> list[int]:
    """The ids of those of up to `limit` recipients, with their items in digests that have not ended."""
    which = "waits_for = 'turn'" if awaiting_turn else "waits_for IS NOT NULL"
    sql = f"""SELECT * FROM recipients WHERE campaign_id = :id AND {which}
              ORDER BY waits_for, notification_id LIMIT :limit"""
    found = tx.all(Recipient, sql, id=id, limit=limit)
    return [each.notification_id + fate.number for each in found for fate in each.fates if fate.may_leave]


def results(tx: Transaction, campaign: Campaign, after: str, limit: int) -> list[ResultRow]:
    sql = """SELECT m.user_id, u.profile ->> 'email' AS email, u.phone, r.notification_id, r.fates, r.actions
             FROM members AS m LEFT JOIN users AS u ON u.id = m.user_id
             LEFT JOIN recipients AS r ON r.campaign_id = :id AND r.user_id = m.user_id
             WHERE m.audience_id = :audience AND m.user_id > :after ORDER BY m.user_id LIMIT :limit"""
    return tx.all(ResultRow, sql, id=campaign.id, audience=campaign.audience_id, after=after, limit=limit)


def erase_user(tx: Transaction, user_id: str) -> None:
    """Forget a user in every audience and campaign. They stay in the counts, as cancelled if not yet reached.

    It belongs in the transaction that discards their deliveries, before or after that.
    """
    sql = "SELECT * FROM campaigns WHERE audience_id IN batch(:ids, id bigint) ORDER BY id FOR UPDATE"
    for campaign in tx.all(Campaign, sql, ids=audiences.remove_user(tx, user_id)):
        count(tx, campaign.id, _erase_recipient(tx, campaign, user_id))
        tx.announce(CHANGED)
    tx.run(
        """UPDATE campaigns SET fed_up_to = coalesce((SELECT max(user_id) FROM members
               WHERE audience_id = campaigns.audience_id AND user_id < :user), '') WHERE fed_up_to = :user""",
        user=user_id,
    )


def prune(tx: Transaction, before: Instant, limit: int = 1000) -> bool:
    """One short step of deleting campaigns that ended before then, and the audiences that none needs any more.

    False once there is nothing left to do. Drafts and paused campaigns are kept, with their audiences.
    """
    if (id := tx.value("SELECT min(id) FROM campaigns WHERE pruned OR ended_at < :before", before=before)) is not None:
        _prune_campaign(tx, id, limit)
        return True
    sql = """SELECT id FROM audiences WHERE discard_at IS NULL AND created_at < :before
             AND NOT EXISTS (SELECT 1 FROM campaigns WHERE audience_id = audiences.id) LIMIT 1 FOR UPDATE"""
    if (id := tx.value(sql, before=before)) is not None and first_to(tx, id) is None:
        audiences.discard(tx, id)
    return id is not None


def tally(recipients: Sequence[Recipient]) -> Counter[str]:
    """What these recipients add to their campaign's counters."""
    totals = Counter[str](each.status for each in recipients)
    totals["in_digests"] = sum(fate.in_digest for each in recipients for fate in each.fates)
    kinds = Counter((fate.channel, fate.status, fate.reason, fate.complained) for r in recipients for fate in r.fates)
    for (channel, status, reason, complained), number in kinds.items():
        totals["in_lanes"] += number * (status == "queued")
        totals["awaiting_turn"] += number * (reason == "campaign")
        if channel not in ("push", "inbox"):  # A dead token costs no reputation.
            bounced = reason in ("bounced", "recipient_gone")
            totals["left"] += number * (bounced or status in ("sent", "delivered"))
            totals["bounced"] += number * bounced
            totals["complained"] += number * complained
    return totals


def _erase_recipient(tx: Transaction, campaign: Campaign, user_id: str) -> Counter[str]:
    recipient = recipients_to_change(tx, campaign.id, [user_id]).get(user_id)
    if recipient is None:
        moved = int(campaign.status != "cancelled")  # Cancelling has moved all who were pending.
        return Counter({"pending": -moved, "cancelled": moved, f"{ERASED}cancelled": 1})
    _forget_own_links(tx, campaign.id, user_id)
    tx.run("DELETE FROM recipients WHERE campaign_id = :id AND user_id = :user", id=campaign.id, user=user_id)
    before = tally([recipient])
    for fate in recipient.fates:
        if fate.may_leave:
            fate.status, fate.reason, fate.in_digest = "cancelled", None, False
    changes = tally([recipient])
    changes.subtract(before)
    changes[ERASED + recipient.status] = 1
    return changes


def _forget_own_links(tx: Transaction, id: int, user_id: str) -> None:
    """A link that nobody else has followed may have been made for this user, and may say who they are."""
    links = [url for each in engaged_to_change(tx, id, [user_id]) for url in each.links]
    clicks = link_clicks(tx, id, to_change=True) if links else {}
    for url in (url for url in links if clicks.get(url) == 1):
        tx.run("DELETE FROM counters WHERE name = :name", name=f"campaign_links/{id}/{url}")
        count_link(tx, id, OTHER_LINKS)


def _prune_campaign(tx: Transaction, id: int, limit: int) -> None:
    tx.run("UPDATE campaigns SET pruned = true WHERE id = :id", id=id)
    sql = """DELETE FROM recipients WHERE campaign_id = :id AND user_id IN
             (SELECT user_id FROM recipients WHERE campaign_id = :id ORDER BY user_id LIMIT :limit)"""
    if tx.run(sql, id=id, limit=limit) < limit:
        tx.run("DELETE FROM campaigns WHERE id = :id", id=id)
        counters.drop(tx, f"campaign/{id}")
        counters.drop(tx, f"campaign_links/{id}")
