"""What requests have made, oldest first: runs, and notifications that have no origin or a broadcast's."""

from tidings.model.ids import BROADCASTS, STEP
from tidings.model.notifications import Notification
from tidings.model.workflows import Run
from tidings.store.database import Transaction

_NOTIFICATIONS = f"""FROM notifications WHERE id > :after AND id <= :last
                     AND (campaign_id IS NULL OR campaign_id % {STEP} = {BROADCASTS})"""
_RUNS = "FROM runs WHERE id > :after AND id <= :last"


def last_id(tx: Transaction) -> int:
    return max(int(tx.value(f"SELECT max(id) FROM {table}") or 0) for table in ("notifications", "runs"))


def count(tx: Transaction, after: int, last: int) -> int:
    return sum(int(tx.value(f"SELECT count(*) {each}", after=after, last=last)) for each in (_NOTIFICATIONS, _RUNS))


def page(tx: Transaction, after: int, last: int, limit: int) -> list[Notification | Run]:
    sql = "SELECT * {} ORDER BY id LIMIT :limit"
    made: list[Notification | Run] = []
    made += tx.all(Notification, sql.format(_NOTIFICATIONS), after=after, last=last, limit=limit)
    made += tx.all(Run, sql.format(_RUNS), after=after, last=made[-1].id if len(made) == limit else last, limit=limit)
    return sorted(made, key=lambda each: each.id)[:limit]
