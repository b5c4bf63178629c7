"""Workflows, their versions, and their runs."""

from tidings.api.http.access import ADMIN, ANY_KEY, CANCEL, READ
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call, Routes
from tidings.features.workflows import authoring, history
from tidings.model.ids import parse_id
from tidings.model.views import Page
from tidings.model.workflows import RunStatus, RunView, WorkflowDocument, WorkflowView
from tidings.pipeline.route import cancelling
from tidings.store import Transaction
from tidings.store.queries import runs, workflows

routes = Routes("Workflows")


class RunSearch(Paging):
    tenant: str | None = None
    broadcast: str | None = None
    user: str | None = None
    workflow: str | None = None
    status: RunStatus | None = None


@routes("GET /v1/workflows", READ)
async def list_workflows(call: Call, query: Paging) -> Page[WorkflowView]:
    """List the current version of each workflow."""
    catalog, after = call.runtime.catalog.workflows, query.last_name()

    def work(tx: Transaction) -> Page[WorkflowView]:
        current = catalog.current(tx, [name for name in catalog.names(tx) if name > after][: query.fetch])
        found = [current[name] for name in sorted(current)]
        return query.page(found, lambda each: each.name, lambda shown: authoring.describe(tx, shown))

    return await call.runtime.db.read(work)


@routes("PUT /v1/workflows/{name}", ADMIN)
async def put_workflow(call: Call, name: str, body: WorkflowDocument) -> WorkflowView:
    """Save a workflow. Each change is a new version, and a run keeps the one that it began with."""
    saved, call.changed = await authoring.save(call.runtime, name, body)
    call.detail = f"Version {saved.version}."
    return await call.runtime.db.read(lambda tx: authoring.describe(tx, [saved])[0])


@routes("GET /v1/workflows/{name}", READ)
async def get_workflow(call: Call, name: str) -> WorkflowView:
    """Read a workflow's current version, with where its runs stand."""
    catalog = call.runtime.catalog
    return await call.runtime.db.read(lambda tx: authoring.describe(tx, [authoring.get(tx, catalog, name)])[0])


@routes("GET /v1/workflows/{name}/versions", READ)
async def list_workflow_versions(call: Call, name: str, query: Paging) -> Page[WorkflowView]:
    """List a workflow's versions, newest first."""

    def work(tx: Transaction) -> Page[WorkflowView]:
        beyond = authoring.get(tx, call.runtime.catalog, name).version + 1
        found = workflows.versions(tx, name, before=min(query.last_number() or beyond, beyond), limit=query.fetch)
        return query.page(found, lambda each: each.version, lambda shown: authoring.describe(tx, shown))

    return await call.runtime.db.read(work)


@routes("DELETE /v1/workflows/{name}", ADMIN)
async def delete_workflow(call: Call, name: str) -> None:
    """Delete a workflow. Its runs go on."""
    await call.runtime.db.write(lambda tx: authoring.delete(tx, call.runtime.catalog, name))


@routes("GET /v1/runs", READ)
async def list_runs(call: Call, query: RunSearch) -> Page[RunView]:
    """List runs, newest first."""

    def work(tx: Transaction) -> Page[RunView]:
        before, broadcast = (
            query.last_number(),
            None if query.broadcast is None else parse_id("brd", query.broadcast) or 0,
        )
        found = runs.find(
            tx,
            user=query.user,
            workflow=query.workflow,
            status=query.status,
            tenant=query.tenant,
            broadcast=broadcast,
            before=before,
            limit=query.fetch,
        )
        return query.page(found, lambda run: run.id, lambda shown: history.describe(tx, call.runtime, shown))

    return await call.runtime.db.read(work, "bulk")


@routes("GET /v1/runs/{id}", ANY_KEY)
async def get_run(call: Call, id: str) -> RunView:
    """Read a run, with its steps."""
    return await call.runtime.db.read(lambda tx: history.describe(tx, call.runtime, [history.get_run(tx, id)])[0])


@routes("POST /v1/runs/{id}/cancel", CANCEL)
async def cancel_run(call: Call, id: str) -> RunView:
    """Cancel its steps to come, and what its earlier steps have not sent yet."""
    done = await call.runtime.db.write(lambda tx: cancelling.cancel(tx, call.runtime, [history.get_run(tx, id).id]))
    await cancelling.until_started(call.runtime, done.claimed)
    call.changed = bool(done.stopped)
    return await get_run(call, id)
