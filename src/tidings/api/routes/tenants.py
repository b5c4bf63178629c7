"""Tenants and their own providers."""

from typing import Any

from tidings.api.http.access import ADMIN, ANY_KEY, READ, SEND
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call, Routes
from tidings.features.tenants import authoring, deleting, own_providers
from tidings.model.tenants import ProviderTrial, TenantProviderView, TenantRequest, TenantView, TrialResult
from tidings.model.views import Page
from tidings.store import Transaction
from tidings.store.queries import tenants

routes = Routes("Tenants")


@routes("GET /v1/tenants", ANY_KEY)
async def list_tenants(call: Call, query: Paging) -> Page[TenantView]:
    """List tenants, by id."""

    def work(tx: Transaction) -> Page[TenantView]:
        found = tenants.page(tx, query.last_name(), query.fetch)
        return query.page(found, lambda each: each.id, lambda shown: authoring.describe(tx, call.runtime, shown))

    return await call.runtime.db.read(work, "bulk")


@routes("PUT /v1/tenants/{id}", SEND)
async def put_tenant(call: Call, id: str, body: TenantRequest) -> TenantView:
    """Create a tenant, or replace all of it but its providers."""
    return await authoring.save(call.runtime, id, body)


@routes("GET /v1/tenants/{id}", ANY_KEY)
async def get_tenant(call: Call, id: str) -> TenantView:
    """Read a tenant."""
    return await call.runtime.db.read(lambda tx: authoring.describe(tx, call.runtime, [authoring.get(tx, id)])[0])


@routes("DELETE /v1/tenants/{id}", ADMIN)
async def delete_tenant(call: Call, id: str) -> None:
    """Cancel what a tenant has pending, and erase all that is its own. Its users stay."""
    await deleting.delete_tenant(call.runtime, id)


@routes("GET /v1/tenants/{id}/providers", READ)
async def list_tenant_providers(call: Call, id: str, query: Paging) -> Page[TenantProviderView]:
    """List a tenant's own providers in order of preference, with their health and none of their secrets."""
    runtime = call.runtime
    return query.page_of(
        await runtime.db.read(lambda tx: own_providers.describe(tx, runtime, own_providers.of_tenant(tx, id)))
    )


@routes("PUT /v1/tenants/{id}/providers/{name}", ADMIN)
async def put_tenant_provider(call: Call, id: str, name: str, body: dict[str, Any]) -> TenantProviderView:
    """Add or replace a provider: a `[providers.NAME]` table as JSON, with the `channels` that it takes over."""
    return await own_providers.save(call.runtime, id, name, body)


@routes("DELETE /v1/tenants/{id}/providers/{name}", ADMIN)
async def delete_tenant_provider(call: Call, id: str, name: str) -> None:
    """Delete a provider. What is pending goes by the tenant's others, or else by the configured ones."""
    await call.runtime.db.write(lambda tx: own_providers.delete(tx, id, name))


@routes("POST /v1/tenants/{id}/providers/{name}/test", ADMIN)
async def test_tenant_provider(call: Call, id: str, name: str, body: ProviderTrial) -> TrialResult:
    """Send a test message straight through a provider, and say what its answer means."""
    return await own_providers.try_out(call.runtime, id, name, body)
