"""Finding notifications and ended deliveries by filter, a page at a time."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.ids import LAST_ID, MAX_DELIVERIES, STEP, first_id_at
from tidings.model.notifications import Notification
from tidings.model.statuses import FINAL, STANDS_FOR, NotificationStatus, Status
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries import clock_steps
from tidings.store.queries.deliveries import FROM_HISTORY

_BELONGS = f"d.id BETWEEN n.id AND n.id + {MAX_DELIVERIES}"
_LATEST_USE = """SELECT max(notification_id) FROM (
    SELECT notification_id FROM idempotency_keys WHERE key = :idempotency_key
    UNION ALL SELECT notification_id FROM staged_keys WHERE key = :idempotency_key) AS uses"""
_ABOUT = "CAST(n.options -> 'about' AS text)"
_EVERY = ("notifications AS n WHERE n.id >= :first AND n.id < :last", "n.id")


class Filters(Struct, kw_only=True):
    user: str | None = None
    to: str | None = None
    status: NotificationStatus | None = None
    delivery_status: Status | None = None
    delivery_ids: list[int] | None = None
    channel: str | None = None
    provider: str | None = None
    kind: str | None = None
    campaign: int | None = None
    broadcast: int | None = None
    template: str | None = None
    tenant: str | None = None
    topic: str | None = None
    idempotency_key: int | None = None
    since: Instant | None = None
    until: Instant | None = None

    def params(self, tx: Transaction, before: int | None = None) -> dict[str, object]:
        given = {name: getattr(self, name) for name in self.__struct_fields__}
        last = LAST_ID if self.until is None else min(clock_steps.id_after(tx, self.until), LAST_ID)
        quoted = msgspec.json.encode(self.topic).decode()
        return given | {"topic": quoted, "first": first_id_at(self.since or 0), "last": min(last, before or last)}


_OF_NOTIFICATION = {
    "user": "any_segment(n, user) AND n.user_id = :user",
    "tenant": "any_segment(n, tenant) AND n.tenant <> '' AND n.tenant = :tenant",
    # In JSON, a quote that follows `[` or `,` can only begin a string.
    "topic": f"replace(replace({_ABOUT}, '[' || :topic, ''), ',' || :topic, '') <> {_ABOUT}",
    "template": "n.template_id + 0 IN (SELECT id FROM template_versions WHERE name = :template)",
    "broadcast": "n.campaign_id = :broadcast",
    "kind": "n.kind = :kind",
    "campaign": "n.campaign_id = :campaign",
    "idempotency_key": f"n.id = ({_LATEST_USE})",
    "since": "n.created_at >= :since",
    "until": "n.created_at < :until",
}
_OF_DELIVERY = {
    # An inbox's address is its user's id, in which case matters.
    "to": "d.address IS NOT NULL AND lower(d.address) = lower(:to) AND (d.channel <> 'inbox' OR d.address = :to)",
    "delivery_status": "d.status = :delivery_status",
    "channel": "d.channel = :channel",
    "provider": "d.provider = :provider",
    "delivery_ids": "d.id IN batch(:delivery_ids, id bigint)",
}


def any_of(tx: Transaction, alternatives: Sequence[Filters], before: int | None, limit: int) -> list[Notification]:
    """Those that pass any one of the filters, newest first. Each has an index of its own, so each is asked apart."""
    found = {each.id: each for filters in alternatives for each in notifications(tx, filters, before, limit)}
    return sorted(found.values(), key=lambda notification: -notification.id)[:limit]


def notifications(tx: Transaction, filters: Filters, before: int | None, limit: int) -> list[Notification]:
    """Newest first."""
    conditions = _given(_OF_NOTIFICATION, filters)
    if of_delivery := _given(_OF_DELIVERY, filters):
        conditions.append(_has_delivery(" AND ".join(of_delivery)))
    if filters.status:
        conditions.append(_has_status(filters.status))
    where = " AND ".join(conditions) or "true"
    params = filters.params(tx, before) | {"limit": limit}
    found = {
        notification.id: notification
        for source, order in _sources(filters, where)
        for notification in tx.all(
            Notification, f"SELECT n.* FROM {source} AND {where} ORDER BY {order} DESC LIMIT :limit", **params
        )
    }
    return sorted(found.values(), key=lambda notification: -notification.id)[:limit]


def ended(tx: Transaction, filters: Filters, *, beyond: int | None, limit: int, newest_first: bool) -> list[Delivery]:
    """Deliveries that ended in `filters.delivery_status`, which is not `sent`."""
    conditions = _given(_OF_NOTIFICATION | _OF_DELIVERY, filters)
    if beyond is not None:
        conditions.append("d.id < :beyond" if newest_first else "d.id > :beyond")
    if filters.user or filters.tenant:
        source = f"notifications AS n CROSS JOIN history AS d ON ({_BELONGS})"
    else:
        source = f"history AS d CROSS JOIN notifications AS n ON (n.id = d.id - d.id % {STEP})"
        # A few ids are found sooner without the index of statuses.
        conditions += ["d.status <> 'sent' AND d.id >= :first AND d.id < :last"] * (filters.delivery_ids is None)
    sql = f"""{FROM_HISTORY.replace("history.", "d.")} {source} WHERE {" AND ".join(conditions)}
              ORDER BY d.id {"DESC" if newest_first else ""} LIMIT :limit"""
    return tx.all(Delivery, sql, **filters.params(tx), beyond=beyond, limit=limit)


def latest_dead(tx: Transaction, channel: str, sensitive_since: Instant) -> Instant | None:
    """When the last try of the channel's newest dead letter was due. Older sensitive ones do not count."""
    sql = """SELECT due_at FROM history WHERE status = 'dead' AND channel = :channel
             AND (due_at >= :since OR notes ->> 'sensitive' IS NULL) ORDER BY due_at DESC LIMIT 1"""
    due_at: Instant | None = tx.value(sql, channel=channel, since=sensitive_since)
    return due_at


def _sources(filters: Filters, where: str) -> list[tuple[str, str]]:
    """Where to look, and in what order. A rare address or status is found from its deliveries' side."""
    statuses = {filters.delivery_status} if filters.delivery_status else set()
    statuses = statuses or set(STANDS_FOR[filters.status] if filters.status else ())
    if filters.user or filters.tenant or filters.idempotency_key or not (filters.to or statuses - {"sent"}):
        return [_EVERY]
    if filters.to:
        return [_through("queue", _OF_DELIVERY["to"]), _ended_at_address(where)]
    if (filters.campaign or filters.broadcast) and "delivered" in statuses:  # Too common to narrow anything.
        return [_EVERY]
    return [_with_status(status) for status in sorted(statuses)]


def _with_status(status: Status) -> tuple[str, str]:
    """Each condition is worded to match a partial index."""
    condition = f"d.status = '{status}'"
    if status == "sending":  # Few enough to sort. The sum keeps the planner from walking the whole queue by id.
        return _through("queue", f"{condition} AND d.lease_until IS NOT NULL", id="found.id + 0")
    return (
        _through("history", f"d.status <> 'sent' AND {condition}") if status in FINAL else _through("queue", condition)
    )


def _through(table: str, condition: str, id: str = "found.id") -> tuple[str, str]:
    """Each notification once, by the first of its deliveries that meets the condition."""
    source = f"""{table} AS found CROSS JOIN notifications AS n ON (n.id = found.id - found.id % {STEP})
                 WHERE {condition.replace("d.", "found.")} AND {id} >= :first AND {id} < :last
                 AND NOT {_exists(table, f"d.id < found.id AND {condition}")}"""
    return source, id


def _ended_at_address(where: str) -> tuple[str, str]:
    """As `_through`. The page is cut before the join, or SQLite would sort all that is in every segment."""
    condition, own = _OF_DELIVERY["to"], f"n.id = found.id - found.id % {STEP}"
    wanted = f"{own} AND {where} AND NOT {_exists('history', f'd.id < found.id AND {condition}')}"
    page = f"""SELECT found.id FROM history AS found WHERE any_segment(found, address)
               AND {condition.replace("d.", "found.")} AND found.id >= :first AND found.id < :last
               AND (SELECT 1 FROM notifications AS n WHERE {wanted}) IS NOT NULL ORDER BY found.id DESC LIMIT :limit"""
    return f"({page}) AS found CROSS JOIN notifications AS n ON ({own}) WHERE true", "found.id"


def _has_status(status: NotificationStatus) -> str:
    """The same rule as `notification_status`, in SQL."""
    order = list(STANDS_FOR)
    ahead = {each for earlier in order[: order.index(status)] for each in STANDS_FOR[earlier]}
    has = _has_delivery(f"d.status IN ({_quoted(set(STANDS_FOR[status]))})")
    if not ahead:
        return f"({has} OR NOT {_has_delivery('true')})"
    return f"{has} AND NOT {_has_delivery(f'd.status IN ({_quoted(ahead)})')}"


def _has_delivery(condition: str) -> str:
    return f"({_exists('queue', condition)} OR {_exists('history', condition)})"


def _exists(table: str, condition: str) -> str:
    """Among the deliveries of `n`. Not EXISTS, which a planner may turn into a join and start from the wrong end."""
    few = f"SELECT * FROM {table} AS d WHERE {_BELONGS} LIMIT {MAX_DELIVERIES}"
    return f"((SELECT 1 FROM ({few}) AS d WHERE {condition} LIMIT 1) IS NOT NULL)"


def _given(conditions: dict[str, str], filters: Filters) -> list[str]:
    return [sql for name, sql in conditions.items() if getattr(filters, name) is not None]


def _quoted(statuses: set[Status]) -> str:
    return ", ".join(f"'{status}'" for status in sorted(statuses))
