"""Workflows as pictures, their runs as timelines, and schedules."""

from starlette.responses import Response

from tidings.api.routes import schedules, workflows
from tidings.console import stories
from tidings.console.overview import EVERYTHING
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.parsing import convert
from tidings.model.problems import NotFound
from tidings.model.views import NotificationView

pages = Pages()

STATUSES = ("running", "finished", "cancelled")


@pages("GET /console/workflows")
async def list_workflows(call: PageCall) -> Response:
    return call.page("workflows", found=await call.ask(workflows.list_workflows, call.paging()))


@pages("GET /console/workflows/{name}")
async def show_workflow(call: PageCall, name: str) -> Response:
    versions = (await call.ask(workflows.list_workflow_versions, name, EVERYTHING)).items
    chosen = next((each for each in versions if str(each.version) == call.param("version")), versions[0])
    given = {key: call.param(key) or None for key in ("cursor", "status")}
    found = await call.ask(workflows.list_runs, convert(given | {"workflow": name, "limit": 20}, workflows.RunSearch))
    return call.page("workflow", workflow=chosen, versions=versions, found=found, statuses=STATUSES)


@pages("GET /console/runs/{id}")
async def show_run(call: PageCall, id: str) -> Response:
    run = await call.ask(workflows.get_run, id)
    made = {step.name: await _notification(call, step.notification) for step in run.steps if step.notification}
    return call.page("run", run=run, made=made)


@pages("POST /console/runs/{id}/cancel")
async def cancel_run(call: PageCall, id: str) -> Response:
    run = await call.do(workflows.cancel_run, id=id)
    if call.changed:
        return call.done(f"/console/runs/{id}", "The run is cancelled.")
    return call.done(f"/console/runs/{id}", f"The run was {run.status} already.", "warn")


@pages("GET /console/schedules")
async def list_schedules(call: PageCall) -> Response:
    query = schedules.ScheduleSearch(cursor=call.paging().cursor)
    return call.page("schedules", found=await call.ask(schedules.list_schedules, query))


@pages("POST /console/schedules")
async def pause_or_resume(call: PageCall) -> Response:
    pauses, name = call.field("action") == "pause", call.field("name")
    await call.do(schedules.pause_schedule if pauses else schedules.resume_schedule, name=name)
    state = "paused" if pauses else "running"
    if call.changed:
        return call.done("/console/schedules", f"The schedule is {state}.")
    return call.done("/console/schedules", f"The schedule was {state} already.", "warn")


async def _notification(call: PageCall, id: str) -> NotificationView | None:
    try:
        return await stories.get(call, id)
    except NotFound:  # A long run outlasts the history of its first steps.
        return None
