"""Deliveries that ran out of retries or went unanswered, and sending them again."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from tidings.model.deliveries import Delivery, Event
from tidings.model.ids import parse_id, public_id
from tidings.model.parsing import Input
from tidings.model.problems import Invalid
from tidings.model.time import Timestamp, to_datetime, to_instant
from tidings.model.views import DeadLetter, delivery_fields
from tidings.pipeline.cases import load_cases
from tidings.pipeline.core import Core
from tidings.pipeline.routing.admission import Admission
from tidings.store import Transaction, campaigns, deliveries, notifications, search
from tidings.store.search import Filters

BATCH = 300

Replayable = Literal["dead", "uncertain"]


class Selection(Input, kw_only=True):
    status: Replayable = "dead"
    channel: str | None = None
    provider: str | None = None
    kind: str | None = None
    user: str | None = None
    since: Timestamp | None = None
    until: Timestamp | None = None

    def filters(self) -> Filters:
        return Filters(
            delivery_status=self.status,
            channel=self.channel,
            provider=self.provider,
            kind=self.kind,
            user=self.user,
            since=to_instant(self.since) if self.since else None,
            until=to_instant(self.until) if self.until else None,
        )


class Replay(Selection, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=1000)] | None = None
    all: bool = False
    dry_run: bool = False


def describe(tx: Transaction, dead: Sequence[Delivery]) -> list[DeadLetter]:
    sent = notifications.by_id(tx, {each.notification_id for each in dead})
    return [
        DeadLetter(
            **delivery_fields(each),
            notification=public_id("ntf", each.notification_id),
            user=each.user_id,
            kind=sent[each.notification_id].kind,
            last_error=ending.detail,
            ended_at=to_datetime(ending.at),
        )
        for each, ending in zip(dead, map(_ending, dead), strict=True)
    ]


async def replay(core: Core, request: Replay) -> int:
    """Oldest first, so that each user's messages keep their order; in short batches, so that sending goes on."""
    filters = request.filters()
    filters.delivery_ids = None if request.ids is None else [_delivery_id(each) for each in request.ids]
    if filters == Filters(delivery_status=request.status) and not request.all:
        raise Invalid('Say what to replay: `ids`, a filter such as `channel` or `since`, or `"all": true`.')
    total, after = 0, None
    while found := await core.db.read(
        partial(search.ended, filters=filters, beyond=after, limit=BATCH, newest_first=False), "bulk"
    ):
        after = found[-1].id
        ids = [each.id for each in found if not each.notes.sensitive]  # Their data is gone.
        work = partial(revive, core=core, ids=ids, status=request.status)
        total += len(ids) if request.dry_run else await core.db.write(work, "bulk")
    return total


def revive(tx: Transaction, core: Core, ids: list[int], status: Replayable) -> int:
    ended = [each for each in deliveries.ended(tx, ids) if each.status == status]
    for id in sorted({each.notes.campaign_id for each in ended if each.notes.campaign_id}):
        campaigns.get(tx, id, to_change=True)  # Or it could end meanwhile, and never give these their turn.
    cases = load_cases(tx, core, ended)
    back_of_the_line = tx.reserve_ids(1)[0]
    for case in cases:
        delivery = case.delivery
        delivery.timeline.append(Event(tx.now, "replayed"))
        delivery.due_at, delivery.notes.tries, delivery.notes.tried = tx.now, 0, {}
        delivery.notes.deferred = False
        if case.kind.keeps_order:
            delivery.join_line(back_of_the_line)
    Admission(tx, core, cases).save()
    return len(cases)


def _ending(delivery: Delivery) -> Event:
    """Receipts may follow it in the timeline."""
    return next(event for event in reversed(delivery.timeline) if event.event == delivery.status)


def _delivery_id(text: str) -> int:
    if (id := parse_id("dlv", text)) is None:
        raise Invalid(f"`ids`: {text[:100]!r} is not a delivery's id. Those start with dlv_.")
    return id
