"""Reading and saving deliveries. Every change of status goes through `save`, which keeps the lines whole.

The invariant: in each line, exactly the delivery with the least (position, id) is not `blocked`. It holds with
several writers because joining a line and leaving one both lock it first, all of a batch's lines at once.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from tidings.model.deliveries import Delivery
from tidings.model.ids import MAX_DELIVERIES
from tidings.model.statuses import FINAL, LIVE, ON_ITS_WAY, WAITING, Priority, Status
from tidings.store.database import Transaction
from tidings.store.queries import counters
from tidings.store.verbs import ENDED, FROM_QUEUE, HEAD_OF_LINE, Head, Writes, names

READY = "ready"  # The topic on which workers hear of something to claim.

_KEPT = ", ".join(f"history.{name}" for name in names(ENDED))
FROM_HISTORY = f"""SELECT {_KEPT}, NULL AS line, 0 AS position, false AS blocked, NULL AS wake_at, NULL AS lease_until,
                   NULL AS merge_key, NULL AS retrying_since, history.status AS was, NULL AS was_line,
                   NULL AS was_address, history.provider AS was_provider, history.due_at AS was_due_at FROM"""

_Move = tuple[str, Priority, Status | None, Status, bool]
_move_of = attrgetter("channel", "priority", "was", "status", "blocked")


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
    moved = finished + placed
    vacated = {each.was_line for each in moved if each.was_line is not None}
    joined = {each.line for each in placed if each.line is not None}
    if moved:
        take_places(placed, tx.verbs.make_way(vacated | joined, *_stored_ids(moved), heads_of=joined))
    has_promoted = tx.verbs.write(Writes(finished, placed, stayed, vacated))

    moves = Counter(map(_move_of, deliveries))
    _count(tx, moves)
    for priority in {priority for _, priority, _, status, _ in moves if status == "scheduled"}:
        tx.announce(held_topic(priority))
    return has_promoted or any(status in WAITING and not blocked for *_, status, blocked in moves)


def discard(tx: Transaction, deliveries: Sequence[Delivery]) -> None:
    """Remove deliveries without trace, whatever their status."""
    vacated = {each.was_line for each in deliveries if each.was_line is not None}
    tx.verbs.make_way(vacated, *_stored_ids(deliveries), heads_of=())
    if tx.verbs.write(Writes(vacated=vacated)):
        tx.announce(READY)
    leaving = Counter(_depth(each.channel, each.priority) for each in deliveries if each.was in ON_ITS_WAY)
    counters.add(tx, {name: -count for name, count in leaving.items()})


def heads(tx: Transaction, lines: set[int | None]) -> dict[int | None, Head]:
    sql = f"""SELECT line, position, id FROM queue
              WHERE id IN (SELECT ({HEAD_OF_LINE}) FROM batch(:lines, line bigint) AS b)"""
    return {head.line: head for head in tx.all(Head, sql, lines=lines)} if lines else {}


def _stored_ids(deliveries: Sequence[Delivery]) -> tuple[list[int], list[int]]:
    """Of those that are in the queue, and of those in the history."""
    return [each.id for each in deliveries if each.was in LIVE], [each.id for each in deliveries if each.was in FINAL]


def take_places(placed: list[Delivery], heads: Iterable[Head]) -> None:
    """Block each newcomer to a line that has a head. A head is never displaced, since it may be leaving."""
    first: dict[int, Head | Delivery] = {head.line: head for head in heads}
    for delivery in sorted(placed, key=attrgetter("position", "id")):
        head = delivery if delivery.line is None else first.setdefault(delivery.line, delivery)
        delivery.blocked = head is not delivery
        if (delivery.position, delivery.id) < (head.position, head.id):
            delivery.position = head.position + 1


def _count(tx: Transaction, moves: Counter[_Move]) -> None:
    changes: Counter[str] = Counter()
    for (channel, priority, was, status, _), count in moves.items():
        changes[_depth(channel, priority)] += count * ((status in ON_ITS_WAY) - (was in ON_ITS_WAY))
    counters.add(tx, changes)


def _depth(channel: str, priority: Priority) -> str:
    return f"depth/{channel}/{priority}"
