"""Lanes, providers, alerts and dead letters."""

from collections.abc import Callable
from typing import TypeVar

from tidings.api.http.access import ADMIN, READ, SUPPORT
from tidings.api.http.paging import DEFAULT_LIMIT, Limit, Paging
from tidings.api.http.routing import Call, Routes
from tidings.model.ids import parse_id
from tidings.model.problems import NotFound
from tidings.model.replays import ReplayReport
from tidings.model.time import to_datetime
from tidings.model.views import AlertView, DeadLetter, LaneView, Page, ProviderView
from tidings.operations import dead_letters, lanes
from tidings.store import Transaction
from tidings.store.queries import controls, deliveries, events, search

T = TypeVar("T")

routes = Routes("Operating")


class DeadLetterSearch(dead_letters.Selection, kw_only=True):
    limit: Limit = DEFAULT_LIMIT
    cursor: str | None = None


@routes("GET /v1/lanes", READ)
async def list_lanes(call: Call, query: Paging) -> Page[LaneView]:
    """List each lane's depth, and how long its oldest delivery has been due."""
    return query.page_of(await call.runtime.db.read(lambda tx: lanes.list_lanes(tx, call.runtime)))


@routes("POST /v1/lanes/{channel}/{priority}/pause", ADMIN)
async def pause_lane(call: Call, channel: str, priority: str) -> LaneView:
    """Pause a lane. It still accepts and routes."""
    return await _switch(call, lambda tx: lanes.set_lane_paused(tx, call.runtime, channel, priority, True))


@routes("POST /v1/lanes/{channel}/{priority}/resume", ADMIN)
async def resume_lane(call: Call, channel: str, priority: str) -> LaneView:
    """Resume a lane."""
    return await _switch(call, lambda tx: lanes.set_lane_paused(tx, call.runtime, channel, priority, False))


@routes("GET /v1/providers", READ)
async def list_providers(call: Call, query: Paging) -> Page[ProviderView]:
    """List the providers and their health."""
    return query.page_of(await call.runtime.db.read(lambda tx: lanes.list_providers(tx, call.runtime)))


@routes("POST /v1/providers/{name}/pause", ADMIN)
async def pause_provider(call: Call, name: str) -> ProviderView:
    """Pause a provider. Its channels use their other providers, or wait."""
    return await _switch(call, lambda tx: lanes.set_provider_paused(tx, call.runtime, name, True))


@routes("POST /v1/providers/{name}/resume", ADMIN)
async def resume_provider(call: Call, name: str) -> ProviderView:
    """Resume a provider."""
    return await _switch(call, lambda tx: lanes.set_provider_paused(tx, call.runtime, name, False))


@routes("GET /v1/alerts", READ)
async def list_alerts(call: Call, query: Paging) -> Page[AlertView]:
    """List the alerts that are in force, newest first."""
    alerts = (await call.runtime.db.read(events.active_alerts)).values()
    return query.page_of(
        [
            AlertView(
                each.type,
                each.subject,
                each.detail,
                to_datetime(each.raised_at),
                to_datetime(each.recovered_at) if each.recovered_at else None,
            )
            for each in alerts
        ]
    )


@routes("GET /v1/dead-letters", READ)
async def list_dead_letters(call: Call, query: DeadLetterSearch) -> Page[DeadLetter]:
    """List dead deliveries, newest first, each with its last error."""
    paging = Paging(limit=query.limit, cursor=query.cursor)

    def work(tx: Transaction) -> Page[DeadLetter]:
        found = search.ended(tx, query.filters(), beyond=paging.last_number(), limit=paging.fetch, newest_first=True)
        return paging.page(found, lambda each: each.id, lambda shown: dead_letters.describe(tx, shown))

    return await call.runtime.db.read(work, "bulk")


@routes("POST /v1/dead-letters/replay", SUPPORT)
async def replay(call: Call, body: dead_letters.Replay) -> ReplayReport:
    """Send dead or uncertain deliveries again, under the same ids. The reply says why any did not go."""
    report = await dead_letters.replay(call.runtime, body)
    call.changed, call.detail = dead_letters.has_changed_any(report) and not body.dry_run, body.describe(report)
    return report


@routes("GET /v1/dead-letters/{id}", READ)
async def get_dead_letter(call: Call, id: str) -> DeadLetter:
    """Read one dead or uncertain delivery. Its notification has the whole timeline."""

    def work(tx: Transaction) -> list[DeadLetter]:
        found = deliveries.ended(tx, [parse_id("dlv", id) or 0], to_change=False)
        return dead_letters.describe(tx, [each for each in found if each.status in ("dead", "uncertain")])

    if letters := await call.runtime.db.read(work):
        return letters[0]
    raise NotFound(f"There is no dead letter {id[:100]!r}. It may have been replayed.")


async def _switch(call: Call, set_paused: Callable[[Transaction], T]) -> T:
    def work(tx: Transaction) -> tuple[T, bool]:
        tx.lock("pauses", [0])
        before = controls.pauses(tx)
        return set_paused(tx), controls.pauses(tx) != before

    view, call.changed = await call.runtime.db.write(work)
    return view
