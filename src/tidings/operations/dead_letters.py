"""Deliveries that ran out of retries or went unanswered, and sending them again."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Annotated, Literal, get_args

from msgspec import Meta

from tidings.model.deliveries import Delivery, Event
from tidings.model.ids import STEP, notification_of, parse_id, public_id
from tidings.model.parsing import Input
from tidings.model.problems import Invalid
from tidings.model.replays import NotReplayed, ReplayReport
from tidings.model.time import Timestamp, to_datetime, to_instant
from tidings.model.views import DeadLetter, delivery_fields
from tidings.pipeline.contexts import load_contexts
from tidings.pipeline.route.admission import Admission
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, notifications, search
from tidings.store.queries.search import Filters

BATCH = 300

Replayable = Literal["dead", "uncertain"]
Outcome = Literal["replayed"] | NotReplayed

# How the rules may end a delivery that they are asked about again.
_ENDINGS: dict[str, Outcome] = {"expired": "expired", "skipped": "skipped", "cancelled": "cancelled"}


class Selection(Input, kw_only=True):
    status: Replayable = "dead"
    channel: str | None = None
    provider: str | None = None
    kind: str | None = None
    user: str | None = None
    tenant: str | None = None
    topic: str | None = None
    template: str | None = None
    since: Timestamp | None = None
    until: Timestamp | None = None

    def filters(self) -> Filters:
        return Filters(
            delivery_status=self.status,
            channel=self.channel,
            provider=self.provider,
            kind=self.kind,
            user=self.user,
            tenant=self.tenant,
            topic=self.topic,
            template=self.template,
            since=to_instant(self.since) if self.since else None,
            until=to_instant(self.until) if self.until else None,
        )


class Replay(Selection, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=1000)] | None = None
    all: bool = False
    dry_run: bool = False

    def describe(self, report: ReplayReport) -> str:
        """For the record of actions, which must name no user."""
        chosen = [
            f"{name} {value}"
            for name in ("channel", "provider", "kind", "tenant", "template")
            if (value := getattr(self, name))
        ]
        return f"{report.in_words()} Chosen by: {', '.join([f'status {self.status}', *chosen])}."


def describe(tx: Transaction, dead: Sequence[Delivery]) -> list[DeadLetter]:
    sent = notifications.by_id(tx, {each.notification_id for each in dead})
    return [
        DeadLetter(
            **delivery_fields(each),
            notification=public_id("ntf", each.notification_id),
            user=each.user_id,
            tenant=each.tenant or None,
            kind=sent[each.notification_id].kind,
            last_error=event.detail,
            ended_at=to_datetime(event.at),
        )
        for each, event in zip(dead, map(ending, dead), strict=True)
    ]


async def replay(runtime: Runtime, request: Replay, only: Callable[[Delivery], bool] | None = None) -> ReplayReport:
    """Oldest first, so that each user's messages keep their order; in short batches, so that sending goes on."""
    filters = request.filters()
    filters.delivery_ids = None if request.ids is None else [_delivery_id(each) for each in request.ids]
    if filters == Filters(delivery_status=request.status) and not request.all:
        raise Invalid('Say what to replay: `ids`, a filter such as `channel` or `since`, or `"all": true`.')
    run = runtime.db.read if request.dry_run else runtime.db.write
    outcomes, unseen, after = Counter[Outcome](), set(filters.delivery_ids or ()), None
    while found := await runtime.db.read(
        partial(search.ended, filters=filters, beyond=after, limit=BATCH, newest_first=False), "bulk"
    ):
        after, ids = found[-1].id, [each.id for each in filter(only, found)]
        unseen.difference_update(ids)
        outcomes.update(await run(partial(_revive, runtime=runtime, ids=ids, request=request), "bulk") if ids else ())
    if unseen:
        outcomes.update(await runtime.db.read(partial(_why_absent, ids=unseen), "bulk"))
    replayed = outcomes.pop("replayed", 0)
    return ReplayReport(replayed, dict[str, int](outcomes.most_common()))


def has_changed_any(report: ReplayReport) -> bool:
    return bool(report.replayed or _ENDINGS.keys() & report.not_replayed.keys())


def _revive(tx: Transaction, runtime: Runtime, ids: list[int], request: Replay) -> list[Outcome]:
    """A dry run takes the same steps on a reader, and saves nothing."""
    saves = not request.dry_run
    ended = [each for each in deliveries.ended(tx, ids, to_change=saves) if each.status == request.status]
    outcomes: list[Outcome] = ["already_replayed"] * (len(ids) - len(ended))  # By someone else, just now.
    outcomes += ["sensitive" for each in ended if each.notes.sensitive]
    ended = [each for each in ended if not each.notes.sensitive]
    if saves:
        runtime.origins.keep_going(tx, ended)
    contexts = load_contexts(tx, runtime, ended)
    new_id: Callable[[], int] = (lambda: tx.reserve_ids(1)[0]) if saves else count(STEP, STEP).__next__
    back_of_the_line = new_id()
    for context in contexts:
        delivery = context.delivery
        delivery.timeline.append(Event(tx.now, "replayed"))
        delivery.due_at, delivery.notes.tries, delivery.notes.tried = tx.now, 0, {}
        delivery.notes.deferred = False
        if context.kind.keeps_order:
            delivery.join_line(back_of_the_line)
    admission = Admission(tx, runtime, contexts, new_id)
    if saves:
        admission.save()
    return outcomes + [_outcome(context.delivery) for context in contexts]


def _outcome(delivery: Delivery) -> Outcome:
    return "replayed" if delivery.reason == "merged" else _ENDINGS.get(delivery.status, "replayed")


def _why_absent(tx: Transaction, ids: set[int]) -> list[Outcome]:
    made = deliveries.of_notifications(tx, {notification_of(id) for id in ids})
    replayed = {
        each.id
        for group in made.values()
        for each in group
        if each.status not in get_args(Replayable) and any(event.event == "replayed" for event in each.timeline)
    }
    return ["already_replayed" if id in replayed else "not_found" for id in ids]


def ending(delivery: Delivery) -> Event:
    """Receipts may follow it in the timeline."""
    return next(event for event in reversed(delivery.timeline) if event.event == delivery.status)


def _delivery_id(text: str) -> int:
    if (id := parse_id("dlv", text)) is None:
        raise Invalid(f"`ids`: {text[:100]!r} is not a delivery's id. Those start with dlv_.")
    return id
