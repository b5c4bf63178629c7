"""Where providers report what became of a message."""

from typing import Any
from urllib.parse import quote

from tidings.api.http.access import ANYONE
from tidings.api.http.bodies import read_body
from tidings.api.http.routing import MB, Call, Routes
from tidings.providers import Callback

routes = Routes("Receipts")

_ANY_BODY: dict[str, Any] = {"requestBody": {"content": {"*/*": {"schema": {}}}}}


@routes("POST /v1/receipts/{provider}", ANYONE, openapi=_ANY_BODY)
async def receive(call: Call, provider: str) -> None:
    """Take a provider's report, in its own format and under its own signature. For SMTP, a mail that came back."""
    request = call.request
    # The provider signed the URL that it was given, not the one that a proxy passed on.
    url = f"{call.runtime.settings.public_url}/v1/receipts/{quote(provider)}?{request.url.query}".removesuffix("?")
    callback = Callback(url=url, headers=request.headers, body=await read_body(request, 4 * MB))
    await call.service.receipts.receive(provider, callback)


@routes("POST /v1/receipts/{tenant}/{provider}", ANYONE, openapi=_ANY_BODY)
async def receive_for_tenant(call: Call, tenant: str, provider: str) -> None:
    """The same, from a tenant's own provider. It touches only that tenant's deliveries."""
    await receive(call, f"{tenant}/{provider}")
