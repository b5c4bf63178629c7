"""Finding the tenant that a request names."""

from collections.abc import Mapping

from tidings.model.problems import Invalid
from tidings.model.tenants import Tenant, tenant_id
from tidings.store import Transaction
from tidings.store.queries import tenants


def known_tenant(tx: Transaction, given: str | int | None, field: str = "tenant") -> Tenant | None:
    """None if none is given."""
    return among(tenants.by_id(tx, [tenant_id(given)]), given, field)


def among(known: Mapping[str, Tenant], given: str | int | None, field: str = "tenant") -> Tenant | None:
    if given is None:
        return None
    if (tenant := known.get(str(given))) and not tenant.deleting:
        return tenant
    raise Invalid(f"`{field}`: {no_such_tenant(str(given))}", code="unknown_tenant")


def no_such_tenant(id: str) -> str:
    return f"There is no tenant {id[:255]!r}. Create one with PUT /v1/tenants/{{id}}."
