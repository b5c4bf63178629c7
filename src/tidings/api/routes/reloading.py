"""Reloading one node. Every node serves this, whatever its roles."""

from tidings.api.http.access import ADMIN
from tidings.api.http.routing import Call, Routes
from tidings.model.views import Reloaded

routes = Routes("Operating")


@routes("POST /v1/reload", ADMIN)
async def reload(call: Call) -> Reloaded:
    """Make the node that answers read its configuration and templates again. A bad file changes nothing."""
    result = await call.service.reloader.reload()
    call.detail = f"Changed {', '.join(result.changed)[:500]}." if result.changed else ""
    return result
