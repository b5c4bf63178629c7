"""Addresses that must not be written to."""

from tidings.api.http.access import ADMIN, READ, SUPPORT
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call, Routes
from tidings.model.ids import parse_id
from tidings.model.problems import NotFound
from tidings.model.users import NewSuppression, Suppression, SuppressionReason
from tidings.model.views import Page, SuppressionView
from tidings.recipients import lookup, people
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import suppressions

routes = Routes("Suppressions")


class SuppressionSearch(Paging):
    channel: str | None = None
    address: str | None = None
    tenant: str | None = None
    reason: SuppressionReason | None = None


@routes("POST /v1/suppressions", ADMIN, status=201)
async def suppress(call: Call, body: NewSuppression) -> SuppressionView:
    """Suppress an address. One that is suppressed already keeps the wider scope."""
    people.parse_suppression(call.runtime.settings, body)
    return await call.runtime.db.write(lambda tx: people.suppress(tx, call.runtime, body))


@routes("GET /v1/suppressions", READ)
async def list_suppressions(call: Call, query: SuppressionSearch) -> Page[SuppressionView]:
    """List suppressions, or find those of one address."""
    found = await call.runtime.db.read(lambda tx: _find(tx, call.runtime, query), "bulk")
    return query.page(found, lambda each: each.key, lambda shown: [*map(people.describe_suppression, shown)])


@routes("DELETE /v1/suppressions/{id}", SUPPORT)
async def delete_suppression(call: Call, id: str) -> None:
    """Lift a suppression."""
    if not await call.runtime.db.write(lambda tx: suppressions.remove(tx, parse_id("sup", id) or 0)):
        raise NotFound(f"There is no suppression {id[:100]!r}. Find its id with GET /v1/suppressions?address=.")


def _find(tx: Transaction, runtime: Runtime, query: SuppressionSearch) -> list[Suppression]:
    keys = None if query.address is None else lookup.suppression_keys(runtime, query.address)
    if keys is not None:
        keys += suppressions.of_tenants(tx, lookup.spellings(runtime.settings, query.address or ""))
    after = query.last_number()
    return suppressions.page(
        tx, keys=keys, channel=query.channel, reason=query.reason, tenant=query.tenant, after=after, limit=query.fetch
    )
