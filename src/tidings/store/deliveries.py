"""Reading and saving deliveries. Every change of status goes through `save`, which keeps the lines whole.

The invariant: in each line, exactly the delivery with the least (position, id) is not `blocked`. It holds with
several writers because joining a line and leaving one both lock it first, all of a batch's lines at once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter

import msgspec
from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.ids import MAX_DELIVERIES
from tidings.model.statuses import FINAL, LIVE, ON_ITS_WAY, WAITING, Priority, Status
from tidings.store import counters
from tidings.store.database import THIS_SHELF, Transaction

READY = "ready"  # The topic on which workers hear of something to claim.
ALIKE = 8  # So many that change in the same way are worth a statement of their own.

_ENDED = """id bigint, user_id text, channel text, platform text, priority text, address text, due_at bigint,
            status text, reason text, provider text, attempts integer, reference text, timeline json, notes json"""
_LIVE = f"""{_ENDED}, line bigint, position bigint, blocked boolean, wake_at bigint, lease_until bigint,
            merge_key bigint, retrying_since bigint"""
_ENDED_NAMES, _LIVE_NAMES = (", ".join(column.split()[0] for column in each.split(",")) for each in (_ENDED, _LIVE))
_KEPT = ", ".join(f"history.{name}" for name in _ENDED_NAMES.split(", "))

FROM_QUEUE = "SELECT queue.*, queue.status AS was, queue.line AS was_line, queue.address AS was_address FROM"
FROM_HISTORY = f"""SELECT {_KEPT}, NULL AS line, 0 AS position, false AS blocked, NULL AS wake_at, NULL AS lease_until,
                   NULL AS merge_key, NULL AS retrying_since, history.status AS was, NULL AS was_line,
                   NULL AS was_address FROM"""
HEAD_OF_LINE = "SELECT id FROM queue WHERE line = b.line ORDER BY position, id LIMIT 1"

_Move = tuple[str, Priority, Status | None, Status, bool]
_move_of = attrgetter("channel", "priority", "was", "status", "blocked")
_encode = msgspec.json.Encoder().encode


class Head(Struct, array_like=True):
    line: int
    position: int
    id: int


def held_topic(priority: Priority) -> str:
    """On which the scheduler hears of something to wake for."""
    return f"held/{priority}"


def live(tx: Transaction, ids: Collection[int]) -> list[Delivery]:
    sql = f"{FROM_QUEUE} queue WHERE id IN batch(:ids, id bigint) ORDER BY id FOR UPDATE"
    return tx.all(Delivery, sql, ids=ids) if ids else []


def ended(tx: Transaction, ids: Collection[int], *, to_change: bool = True) -> list[Delivery]:
    sql = f"{FROM_HISTORY} history WHERE id IN batch(:ids, id bigint) ORDER BY id"
    return tx.all(Delivery, sql + " FOR UPDATE" * to_change, ids=ids) if ids else []


def to_change(tx: Transaction, ids: Collection[int]) -> dict[int, Delivery]:
    """The deliveries with these ids, live or ended, locked until the transaction ends."""
    found: dict[int, Delivery] = {}
    while ids:
        for look_in in (live, ended):
            found |= {delivery.id: delivery for delivery in look_in(tx, ids)}
            ids = [id for id in ids if id not in found]
        # `save` replaces rows, and one that is replaced while we wait for its lock is passed over.
        sql = "SELECT id FROM deliveries WHERE id IN batch(:ids, id bigint)"
        ids = [id for (id,) in tx.rows(sql, ids=ids)] if ids else []
    return found


def of_notifications(tx: Transaction, ids: Collection[int]) -> dict[int, list[Delivery]]:
    grouped: dict[int, list[Delivery]] = {id: [] for id in ids}
    # One statement, so that a delivery that ends meanwhile is seen once.
    sql = " UNION ALL ".join(
        f"""{select} batch(:ids, id bigint) AS b
            CROSS JOIN {table} ON ({table}.id BETWEEN b.id AND b.id + {MAX_DELIVERIES})"""
        for select, table in ((FROM_QUEUE, "queue"), (FROM_HISTORY, "history"))
    )
    found = tx.all(Delivery, sql, ids=list(grouped))
    for delivery in sorted(found, key=lambda delivery: delivery.id):
        grouped[delivery.notification_id].append(delivery)
    return grouped


def save(tx: Transaction, deliveries: Sequence[Delivery]) -> bool:
    """Returns whether that has left a worker anything to claim."""
    finished, placed, stayed = list[Delivery](), list[Delivery](), list[Delivery]()
    for each in deliveries:
        if each.status in FINAL:
            finished.append(each)
        elif each.was in LIVE and each.line == each.was_line:
            stayed.append(each)
        else:
            placed.append(each)
    vacated = {each.was_line for each in finished + placed if each.was_line is not None}

    tx.recall.forget([each.id for each in deliveries if each.was])
    tx.lock("lines", vacated | {each.line for each in placed if each.line is not None})
    _delete(tx, "queue", [each.id for each in finished + placed if each.was in LIVE])
    _delete(tx, "history", [each.id for each in deliveries if each.was in FINAL])
    take_places(tx, placed)
    if finished:
        tx.run(
            f"INSERT INTO history ({_ENDED_NAMES}, shelf) SELECT *, {THIS_SHELF} FROM batch(:rows, {_ENDED}) AS b",
            rows=finished,
        )
    if placed:
        tx.run(f"INSERT INTO queue ({_LIVE_NAMES}) SELECT * FROM batch(:rows, {_LIVE}) AS b", rows=placed)
    _update(tx, _update_alike(tx, stayed) if len(stayed) >= ALIKE else stayed)
    promoted = _promote(tx, vacated)

    moves = Counter(map(_move_of, deliveries))
    _count(tx, moves)
    for priority in {priority for _, priority, _, status, _ in moves if status == "scheduled"}:
        tx.announce(held_topic(priority))
    return bool(promoted) or any(status in WAITING and not blocked for *_, status, blocked in moves)


def discard(tx: Transaction, deliveries: Sequence[Delivery]) -> None:
    """Remove deliveries without trace, whatever their status."""
    alive = [each for each in deliveries if each.was in LIVE]
    vacated = {each.was_line for each in alive if each.was_line is not None}
    tx.recall.forget([each.id for each in alive])
    tx.lock("lines", vacated)
    _delete(tx, "queue", [each.id for each in alive])
    _delete(tx, "history", [each.id for each in deliveries if each.was in FINAL])
    if _promote(tx, vacated):
        tx.announce(READY)
    leaving = Counter(_depth(each.channel, each.priority) for each in alive if each.was in ON_ITS_WAY)
    counters.add(tx, {name: -count for name, count in leaving.items()})


def take_places(tx: Transaction, placed: list[Delivery]) -> None:
    """Block each newcomer to a line that has a head. A head is never displaced, since it may be leaving."""
    first: dict[int | None, Head | Delivery] = {}
    joining = []
    for delivery in placed:
        delivery.blocked = False
        if delivery.status == "sending":  # Claimed as it arrived, so it was found to be a head.
            first[delivery.line] = delivery
        elif delivery.line is not None:
            joining.append(delivery)
    if lines := {each.line for each in joining} - first.keys():
        first |= heads(tx, lines)
    for delivery in sorted(joining, key=attrgetter("position", "id")):
        head = first.get(delivery.line)
        if head is None:
            first[delivery.line] = delivery
            continue
        delivery.blocked = True
        if (delivery.position, delivery.id) < (head.position, head.id):
            delivery.position = head.position + 1


def heads(tx: Transaction, lines: set[int | None]) -> dict[int | None, Head]:
    sql = f"""SELECT line, position, id FROM queue
              WHERE id IN (SELECT ({HEAD_OF_LINE}) FROM batch(:lines, line bigint) AS b)"""
    return {head.line: head for head in tx.all(Head, sql, lines=lines)} if lines else {}


def _promote(tx: Transaction, lines: set[int]) -> int:
    sql = f"""UPDATE queue SET blocked = false
              WHERE blocked AND id IN (SELECT ({HEAD_OF_LINE}) FROM batch(:lines, line bigint) AS b)"""
    return tx.run(sql, lines=lines) if lines else 0


def _update_alike(tx: Transaction, deliveries: list[Delivery]) -> list[Delivery]:
    """What was routed together is mostly claimed together, and differs only in its ids. Returns the others.

    The columns that it sets are all that a claim changes, besides the address.
    """
    groups: defaultdict[bytes, list[Delivery]] = defaultdict(list)
    others = []
    for each in deliveries:
        if each.status == "sending" and each.was in WAITING and each.address == each.was_address:
            groups[_encode((each.provider, each.attempts, each.lease_until, each.timeline, each.notes))].append(each)
        else:
            others.append(each)
    for group in groups.values():
        if len(group) < ALIKE:
            others += group
            continue
        tx.run(
            """UPDATE queue SET status = 'sending', reason = NULL, wake_at = NULL, provider = :provider,
                   attempts = :attempts, lease_until = :lease_until, timeline = :timeline, notes = :notes
               WHERE id IN batch(:ids, id bigint)""",
            ids=[each.id for each in group],
            **{name: getattr(group[0], name) for name in ("provider", "attempts", "lease_until", "timeline", "notes")},
        )
    return others


def _update(tx: Transaction, deliveries: list[Delivery]) -> None:
    if deliveries:
        tx.run(
            f"""UPDATE queue SET address = b.address, due_at = b.due_at, status = b.status, reason = b.reason,
                    provider = b.provider, attempts = b.attempts, reference = b.reference, timeline = b.timeline,
                    notes = b.notes, wake_at = b.wake_at, lease_until = b.lease_until, merge_key = b.merge_key,
                    retrying_since = b.retrying_since
                FROM batch(:rows, {_LIVE}) AS b WHERE queue.id = b.id""",
            rows=deliveries,
        )


def _delete(tx: Transaction, table: str, ids: list[int]) -> None:
    if ids:
        tx.run(f"DELETE FROM {table} WHERE id IN batch(:ids, id bigint)", ids=ids)


def _count(tx: Transaction, moves: Counter[_Move]) -> None:
    changes: Counter[str] = Counter()
    for (channel, priority, was, status, _), count in moves.items():
        changes[_depth(channel, priority)] += count * ((status in ON_ITS_WAY) - (was in ON_ITS_WAY))
    counters.add(tx, changes)


def _depth(channel: str, priority: Priority) -> str:
    return f"depth/{channel}/{priority}"
