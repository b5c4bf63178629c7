"""Where providers report what became of a message."""

from tidings.api.http.access import ANYONE
from tidings.api.http.bodies import read_body
from tidings.api.http.routing import MB, Call, Routes
from tidings.providers import Callback

routes = Routes("Receipts")


@routes("POST /v1/receipts/{provider}", ANYONE, openapi={"requestBody": {"content": {"*/*": {"schema": {}}}}})
async def receive(call: Call, provider: str) -> None:
    """Take a provider's report, in its own format and under its own signature. For SMTP, a mail that came back."""
    request = call.request
    # The provider signed the URL that it was given, not the one that a proxy passed on.
    url = f"{call.runtime.settings.public_url}/v1/receipts/{provider}?{request.url.query}".removesuffix("?")
    callback = Callback(url=url, headers=request.headers, body=await read_body(request, 4 * MB))
    await call.service.receipts.receive(provider, callback)
