"""What both clients can do with tenants and their own providers."""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

from tidings.client import shapes
from tidings.client.connection import Connection, path
from tidings.client.plans import Pages, Plan, listing, operation
from tidings.model.tenants import TenantProviderView, TenantView, TrialResult
from tidings.model.users import Platform


class TenantOperations:
    _api: Connection

    @operation
    def put_tenant(
        self,
        id: str | int,
        *,
        name: str | None = None,
        data: Mapping[str, Any] | None = None,
        from_: str | None = None,
        preferences: Sequence[shapes.Default] = (),
        daily_limit: int | None = None,
    ) -> Plan[TenantView]:
        """Create a tenant, or replace all of it but its providers. What is left out is cleared."""
        body = {"name": name, "data": data or {}, "from": from_, "preferences": preferences, "daily_limit": daily_limit}
        return self._api.call("PUT", path("/v1/tenants/{}", id), TenantView, body)

    @operation
    def get_tenant(self, id: str | int) -> Plan[TenantView]:
        return self._api.call("GET", path("/v1/tenants/{}", id), TenantView)

    @listing
    def list_tenants(self) -> Pages[TenantView]:
        return self._api.pages("/v1/tenants", TenantView)

    @operation
    def delete_tenant(self, id: str | int) -> Plan[None]:
        """Cancel what it has pending, and erase all that is its own. Its users stay."""
        return self._api.call("DELETE", path("/v1/tenants/{}", id), NoneType)

    @operation
    def put_tenant_provider(self, tenant: str | int, name: str, table: Mapping[str, Any]) -> Plan[TenantProviderView]:
        """`table` is as under `[providers.NAME]`, with the `channels` that it takes over."""
        return self._api.call("PUT", path("/v1/tenants/{}/providers/{}", tenant, name), TenantProviderView, table)

    @listing
    def list_tenant_providers(self, tenant: str | int) -> Pages[TenantProviderView]:
        """In order of preference, with their health and none of their secrets."""
        return self._api.pages(path("/v1/tenants/{}/providers", tenant), TenantProviderView)

    @operation
    def delete_tenant_provider(self, tenant: str | int, name: str) -> Plan[None]:
        return self._api.call("DELETE", path("/v1/tenants/{}/providers/{}", tenant, name), NoneType)

    @operation
    def test_tenant_provider(
        self,
        tenant: str | int,
        name: str,
        to: Mapping[str, str],
        *,
        platform: Platform | None = None,
        keys: Mapping[str, str] | None = None,
    ) -> Plan[TrialResult]:
        """Send a test message straight through it, to one address after its channel. It is not retried."""
        route, body = path("/v1/tenants/{}/providers/{}/test", tenant, name), {"to": to, "platform": platform}
        # The provider may take its whole timeout, which is a minute at most.
        return self._api.call("POST", route, TrialResult, body | {"keys": keys}, timeout=self._api.timeout + 60)
