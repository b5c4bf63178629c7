"""What became of broadcasts, told as callers read it."""

from collections import Counter

from tidings.model.campaigns import Counts
from tidings.model.ids import parse_id, public_id
from tidings.model.problems import NotFound
from tidings.model.time import to_datetime
from tidings.model.topics import Broadcast, BroadcastStatus, BroadcastView
from tidings.store import Transaction
from tidings.store.queries import broadcasts


def get_broadcast(tx: Transaction, text: str) -> Broadcast:
    for broadcast in broadcasts.by_id(tx, [parse_id("brd", text) or 0]).values():
        return broadcast
    raise NotFound(f"There is no broadcast {text[:100]!r}. It may have passed `store.retention`.")


def status_of(broadcast: Broadcast, totals: Counter[str]) -> BroadcastStatus:
    if broadcast.cancelled:
        return "cancelled"
    return "running" if broadcast.fed_at is None or totals["queued"] or totals["scheduled"] else "finished"


def describe(tx: Transaction, broadcast: Broadcast) -> BroadcastView:
    totals = broadcasts.totals(tx, broadcast.id)
    totals["pending"] = broadcast.pending
    return BroadcastView(
        id=public_id("brd", broadcast.id),
        topics=broadcast.topics,
        tenant=broadcast.tenant or None,
        template=None if broadcast.is_workflow else broadcast.sends,
        workflow=broadcast.sends if broadcast.is_workflow else None,
        status=status_of(broadcast, totals),
        size=broadcast.fed + broadcast.pending,
        counts=Counts(*(totals[status] for status in Counts.__struct_fields__)),
        created_at=to_datetime(broadcast.created_at),
    )
