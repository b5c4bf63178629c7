"""Runs, and the counts of where they stand, which are kept in step with them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.ids import LAST_ID
from tidings.model.notifications import Options
from tidings.model.sizes import first_part
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Instant
from tidings.model.workflows import OF_BROADCAST, Run, RunStatus, RunStep, tally
from tidings.store.database import Transaction
from tidings.store.queries import broadcasts, counters
from tidings.store.queries.suspects import empty_unreadable
from tidings.store.verbs import names

_COLUMNS = """id bigint, workflow_id bigint, workflow text, user_id text, status text, priority text, wake_at bigint,
              steps json, options json, size integer, created_at bigint, ended_at bigint,
              tenant text, broadcast_id bigint, data json"""
_SELECT = {
    True: "SELECT * FROM runs",
    False: f"SELECT {', '.join(names(_COLUMNS)[:-1])}, NULL AS data FROM runs",
}

Tally = Counter[tuple[int, int, str]]


class _Due(Struct, array_like=True, gc=False):
    id: int
    size: int


class _Change(Struct, array_like=True, gc=False):
    id: int
    status: str
    priority: str
    wake_at: Instant | None
    ended_at: Instant | None
    steps: object


def topic(priority: Priority) -> str:
    """On which the runner hears of a run to wake for."""
    return f"runs/{priority}"


def by_id(tx: Transaction, ids: Collection[int], *, with_data: bool = False, to_change: bool = False) -> list[Run]:
    sql = f"{_SELECT[with_data]} WHERE id IN batch(:ids, id bigint) ORDER BY id"
    return tx.all(Run, sql + " FOR UPDATE" * to_change, ids=ids) if ids else []


def due_ids(tx: Transaction, priority: Priority, limit: int) -> list[int]:
    """They are locked, and those that another node has locked are passed over."""
    sql = """SELECT id, size FROM runs WHERE priority = :priority AND wake_at <= :now
             ORDER BY wake_at, id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    due = tx.all(_Due, sql, priority=priority, now=tx.now, limit=limit)
    return [each.id for each in first_part(due, lambda each: each.size)]


def next_wake(tx: Transaction, priority: Priority) -> Instant | None:
    sql = "SELECT min(wake_at) FROM runs WHERE priority = :priority AND wake_at IS NOT NULL"
    wake_at: Instant | None = tx.value(sql, priority=priority)
    return wake_at


def find(
    tx: Transaction,
    *,
    user: str | None = None,
    workflow: str | None = None,
    status: RunStatus | None = None,
    tenant: str | None = None,
    broadcast: int | None = None,
    before: int | None = None,
    limit: int,
    with_data: bool = False,
) -> list[Run]:
    """Newest first."""
    conditions = ["id < :before"]
    conditions += ["user_id = :user"] * (user is not None) + ["workflow = :workflow"] * (workflow is not None)
    conditions += ["tenant <> '' AND tenant = :tenant"] * (tenant is not None)
    conditions += ["broadcast_id = :broadcast"] * (broadcast is not None)
    conditions += ["status = :status"] * bool(status) + ["status <> 'finished'"] * (status in ("running", "cancelled"))
    sql = f"{_SELECT[with_data]} WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT :limit"
    given = {"user": user, "workflow": workflow, "status": status, "tenant": tenant, "broadcast": broadcast}
    return tx.all(Run, sql, **given, before=before or LAST_ID, limit=limit)


def add(tx: Transaction, new: Sequence[Run]) -> None:
    tx.run(f"INSERT INTO runs ({', '.join(names(_COLUMNS))}) SELECT * FROM batch(:rows, {_COLUMNS}) AS b", rows=new)
    _follow(tx, new, Counter())


def save(tx: Transaction, changed: Sequence[Run], before: Tally) -> None:
    """`before` is their tally as they were read."""
    if not changed:
        return
    tx.run(
        """UPDATE runs SET status = b.status, priority = b.priority, wake_at = b.wake_at, ended_at = b.ended_at,
           steps = b.steps FROM batch(:rows, id bigint, status text, priority text, wake_at bigint, ended_at bigint,
           steps json) AS b WHERE runs.id = b.id""",
        rows=[
            _Change(each.id, each.status, each.priority, each.wake_at, each.ended_at, each.steps) for each in changed
        ],
    )
    _follow(tx, changed, before)


def delete(tx: Transaction, ids: Collection[int]) -> None:
    """What they have done stays counted, but they no longer wait."""
    gone = by_id(tx, ids, to_change=True)
    changes = Counter({key: -count for key, count in tally(gone).items() if key[2] == "waiting"})
    for run in gone:
        if run.broadcast_id and run.status == "running":
            changes[run.broadcast_id, OF_BROADCAST, run.standing] -= 1
            changes[run.broadcast_id, OF_BROADCAST, "cancelled"] += 1
    _count(tx, changes)
    tx.run("DELETE FROM runs WHERE id IN batch(:ids, id bigint)", ids=ids)


def to_guest(tx: Transaction, address: str) -> list[int]:
    """Those that name no user, and have this address in `to`. No index helps, so this is not for a writer."""
    text = "lower(CAST(options -> 'to' AS text))"
    sql = f"SELECT id FROM runs WHERE user_id IS NULL AND replace({text}, lower(:quoted), '') <> {text}"
    return [id for (id,) in tx.rows(sql, quoted=f'"{address}"')]


def salvage(tx: Transaction, id: int) -> list[Run]:
    """What cannot be read of it is emptied, or it could not even be ended."""
    empty_unreadable(tx, "runs", id, steps=(list[RunStep], "[]"), options=(Options, "{}"))
    return by_id(tx, [id], to_change=True)


def counts(tx: Transaction, workflow_id: int) -> defaultdict[int, dict[str, int]]:
    """By step."""
    found = defaultdict[int, dict[str, int]](dict)
    for name, count in counters.under(tx, f"steps/{workflow_id}").items():
        index, what = name.split("/")
        found[int(index)][what] = count
    return found


def waiting(tx: Transaction) -> int:
    return sum(count for name, count in counters.under(tx, "steps").items() if name.endswith("/waiting"))


def _follow(tx: Transaction, saved: Sequence[Run], before: Tally) -> None:
    changes = tally(saved)
    changes.subtract(before)
    _count(tx, changes)
    if secret := [each.id for each in saved if each.ended_at and each.options.sensitive]:
        tx.run("UPDATE runs SET data = NULL WHERE id IN batch(:ids, id bigint)", ids=secret)
    for priority in PRIORITIES if any(each.broadcast_id for each in saved) else ():
        tx.announce(broadcasts.topic(priority))  # Its lanes may have room again.
    for priority in {each.priority for each in saved if each.wake_at is not None}:
        tx.announce(topic(priority))


def _count(tx: Transaction, changes: Tally) -> None:
    of_steps = {f"steps/{id}/{at}/{what}": change for (id, at, what), change in changes.items() if at != OF_BROADCAST}
    counters.add(tx, of_steps)
    broadcasts.count(tx, {(id, what): change for (id, at, what), change in changes.items() if at == OF_BROADCAST})
