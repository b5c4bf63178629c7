"""Sends that are made again and again."""

from tidings.api.http.access import ANY_KEY, SEND
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call, Routes
from tidings.features.schedules import authoring
from tidings.model.schedules import ScheduleRequest, ScheduleView
from tidings.model.views import Page
from tidings.store import Transaction
from tidings.store.queries import schedules

routes = Routes("Schedules")


class ScheduleSearch(Paging):
    user: str | None = None
    tenant: str | None = None


@routes("GET /v1/schedules", ANY_KEY)
async def list_schedules(call: Call, query: ScheduleSearch) -> Page[ScheduleView]:
    """List schedules, by name."""

    def work(tx: Transaction) -> Page[ScheduleView]:
        found = schedules.find(tx, user=query.user, tenant=query.tenant, after=query.last_name(), limit=query.fetch)
        return query.page(found, lambda each: each.name, lambda shown: authoring.describe(tx, call.runtime, shown))

    return await call.runtime.db.read(work, "bulk")


@routes("PUT /v1/schedules/{name}", SEND)
async def put_schedule(call: Call, name: str, body: ScheduleRequest) -> ScheduleView:
    """Make a schedule, or change it. Its send is tried now, so that a fault in it is refused."""
    return await authoring.save(call.runtime, name, body)


@routes("GET /v1/schedules/{name}", ANY_KEY)
async def get_schedule(call: Call, name: str) -> ScheduleView:
    """Read a schedule, with its next times."""
    return await call.runtime.db.read(lambda tx: authoring.describe(tx, call.runtime, [authoring.get(tx, name)])[0])


@routes("POST /v1/schedules/{name}/pause", SEND)
async def pause_schedule(call: Call, name: str) -> ScheduleView:
    """Send nothing until it is resumed."""
    view, call.changed = await call.runtime.db.write(lambda tx: authoring.set_paused(tx, call.runtime, name, True))
    return view


@routes("POST /v1/schedules/{name}/resume", SEND)
async def resume_schedule(call: Call, name: str) -> ScheduleView:
    """Go on from its next time. What fell due during the pause is not sent."""
    view, call.changed = await call.runtime.db.write(lambda tx: authoring.set_paused(tx, call.runtime, name, False))
    return view


@routes("DELETE /v1/schedules/{name}", SEND)
async def delete_schedule(call: Call, name: str) -> None:
    """Delete a schedule. What it has sent already goes on."""
    await call.runtime.db.write(lambda tx: schedules.delete(tx, [authoring.get(tx, name).name]))
