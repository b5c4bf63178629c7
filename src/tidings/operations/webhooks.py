"""The state of webhooks, the events that ran out of tries, and posting those again."""

from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta

from tidings.model.ids import parse_id, public_id
from tidings.model.parsing import Input
from tidings.model.problems import Invalid, NotFound, suggest
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import SECOND, Timestamp, to_datetime, to_instant
from tidings.model.webhooks import DeadEvent, WebhookBacklog, WebhookView
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import dead_events, events, gauges
from tidings.store.queries.dead_events import Filters
from tidings.store.queries.events import WebhookEvent, WebhookHealth

BATCH = 1000


class EventSelection(Input, kw_only=True):
    since: Timestamp | None = None
    until: Timestamp | None = None

    def filters(self, runtime: Runtime, name: str) -> Filters:
        if name not in runtime.settings.webhooks:
            raise NotFound(f"There is no webhook {name[:100]!r}. {suggest(name, runtime.settings.webhooks)}")
        since, until = (to_instant(moment) if moment else None for moment in (self.since, self.until))
        return Filters(name, since, until)


class EventReplay(EventSelection, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=1000)] | None = None
    all: bool = False
    dry_run: bool = False


def list_webhooks(tx: Transaction, runtime: Runtime) -> list[WebhookView]:
    reports = events.health(tx)
    views = []
    for name, webhook in runtime.settings.webhooks.items():
        backlog = [_backlog(tx, name, priority) for priority in PRIORITIES]
        health = reports.get(name, WebhookHealth(name))
        view = WebhookView(
            name=name,
            events=webhook.events,
            depth=sum(each.depth for each in backlog),
            oldest_age=max(each.oldest_age for each in backlog),
            backlog=backlog,
            dead=gauges.dead_events(tx, name),
            breaker_open=health.breaker_open,
            last_error=health.last_error,
            last_error_at=to_datetime(health.last_error_at) if health.last_error_at else None,
        )
        views.append(view)
    return views


def describe(event: WebhookEvent) -> DeadEvent:
    ending = {"tries": event.tries, "last_error": event.last_error, "ended_at": to_datetime(event.dead_at or 0)}
    return msgspec.convert({"id": public_id("evt", event.id), **msgspec.json.decode(event.body), **ending}, DeadEvent)


async def replay(runtime: Runtime, name: str, request: EventReplay) -> int:
    """Oldest first, and in short batches, so that sending goes on."""
    filters = request.filters(runtime, name)
    filters.ids = None if request.ids is None else [_event_id(each) for each in request.ids]
    if filters == Filters(name) and not request.all:
        raise Invalid('Say what to replay: `ids`, `since`, `until`, or `"all": true`.')
    total, after = 0, 0
    while ids := await runtime.db.read(
        partial(dead_events.oldest_ids, filters=filters, after=after, limit=BATCH), "bulk"
    ):
        after = ids[-1]
        total += len(ids) if request.dry_run else await runtime.db.write(partial(dead_events.revive, ids=ids), "bulk")
    return total


def _backlog(tx: Transaction, name: str, priority: Priority) -> WebhookBacklog:
    depth, oldest = gauges.waiting_events(tx, name, priority)
    return WebhookBacklog(priority, depth, max(0, tx.now - (oldest or tx.now)) / SECOND)


def _event_id(text: str) -> int:
    if (id := parse_id("evt", text)) is None:
        raise Invalid(f"`ids`: {text[:100]!r} is not an event's id. Those start with evt_.")
    return id
