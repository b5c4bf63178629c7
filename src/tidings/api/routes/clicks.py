"""Where a tracked link leads first."""

import asyncio
from contextlib import suppress

from starlette.responses import RedirectResponse, Response

from tidings.api.http.access import ANYONE
from tidings.api.http.routing import Call, Routes
from tidings.api.routes.link_pages import link_page
from tidings.model.problems import Unavailable
from tidings.pipeline.feedback import engagement
from tidings.pipeline.feedback.clicks import read_click

PATIENCE_SECONDS = 2  # The reader gets to their page even if the store is away.

routes = Routes("End user")

_REPLIES = {"302": {"description": "Its destination."}, "404": {"description": "A page.", "content": {"text/html": {}}}}


@routes("GET /c/{token}", ANYONE, openapi={"responses": _REPLIES})
async def follow_link(call: Call, token: str) -> Response:
    """Records a click, and leads on to where the message did. A HEAD or a prefetch is no click."""
    runtime, request = call.runtime, call.request
    if (click := read_click(runtime.keyring, token)) is None:
        return link_page(request, runtime.settings, "bad_link", 404)
    purpose = request.headers.get("sec-purpose", "") + request.headers.get("purpose", "")
    if request.method == "GET" and "prefetch" not in purpose:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await runtime.db.write(lambda tx: engagement.clicked(tx, runtime, click))
    return RedirectResponse(click.url, 302, {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})
