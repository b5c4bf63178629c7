"""Templates, their versions, and the layouts and partials that they use."""

from collections.abc import Sequence

from tidings.api.http.access import ADMIN, READ
from tidings.api.http.paging import Paging
from tidings.api.http.routing import MB, Call, Routes
from tidings.model.parsing import Input
from tidings.model.templates import Template, TemplateDocument
from tidings.model.time import to_datetime
from tidings.model.views import Page, PartialView, TemplateView
from tidings.store import Transaction
from tidings.store.queries import templates
from tidings.templates import authoring

routes = Routes("Templates")


class PartialSource(Input):
    source: str


@routes("GET /v1/templates", READ)
async def list_templates(call: Call, query: Paging) -> Page[TemplateView]:
    """List the current version of each template."""
    catalog, after = call.runtime.catalog, query.last_name()
    found = await call.runtime.db.read(lambda tx: authoring.list_templates(tx, catalog, after=after, limit=query.fetch))
    return query.page(found, lambda template: template.name, describe)


@routes("PUT /v1/templates/{name}", ADMIN, max_body=4 * MB)
async def put_template(call: Call, name: str, body: TemplateDocument) -> TemplateView:
    """Save a template. Each change is a new version."""
    saved, call.changed = await authoring.save_template(call.runtime, name, body)
    call.detail = f"Version {saved.version}."
    return describe([saved])[0]


@routes("GET /v1/templates/{name}", READ)
async def get_template(call: Call, name: str) -> TemplateView:
    """Read a template's current version."""
    return describe([await call.runtime.db.read(lambda tx: authoring.get_template(tx, call.runtime.catalog, name))])[0]


@routes("GET /v1/templates/{name}/versions", READ)
async def list_versions(call: Call, name: str, query: Paging) -> Page[TemplateView]:
    """List a template's versions, newest first."""

    def work(tx: Transaction) -> list[Template]:
        beyond = authoring.get_template(tx, call.runtime.catalog, name).version + 1
        return templates.versions(tx, name, before=min(query.last_number() or beyond, beyond), limit=query.fetch)

    return query.page(await call.runtime.db.read(work), lambda template: template.version, describe)


@routes("DELETE /v1/templates/{name}", ADMIN)
async def delete_template(call: Call, name: str) -> None:
    """Delete a template. What was accepted with it still goes out."""
    await call.runtime.db.write(lambda tx: authoring.delete_template(tx, call.runtime.catalog, name))


@routes("GET /v1/partials", READ)
async def list_partials(call: Call, query: Paging) -> Page[PartialView]:
    """List layouts and partials."""
    return query.page_of(await call.runtime.db.read(lambda tx: authoring.list_partials(tx, call.runtime.catalog)))


@routes("PUT /v1/partials/{name}", ADMIN, max_body=4 * MB)
async def put_partial(call: Call, name: str, body: PartialSource) -> PartialView:
    """Save a layout or a partial. Each template that uses it gets a new version."""
    return await call.runtime.db.write(lambda tx: authoring.save_partial(tx, call.runtime.catalog, name, body.source))


@routes("GET /v1/partials/{name}", READ)
async def get_partial(call: Call, name: str) -> PartialView:
    """Read a layout or a partial."""
    return await call.runtime.db.read(lambda tx: authoring.get_partial(tx, call.runtime.catalog, name))


@routes("DELETE /v1/partials/{name}", ADMIN)
async def delete_partial(call: Call, name: str) -> None:
    """Delete a layout or a partial that no template uses."""
    await call.runtime.db.write(lambda tx: authoring.delete_partial(tx, call.runtime.catalog, name))


def describe(found: Sequence[Template]) -> list[TemplateView]:
    return [
        TemplateView(
            name=each.name,
            version=each.version,
            kind=each.document.kind,
            channels=each.document.channels,
            locales=each.document.locales,
            partials=sorted(each.partials),
            read_only=each.from_file,
            created_at=to_datetime(each.created_at),
        )
        for each in found
    ]
