"""Export and erasure of a user."""

from typing import cast

from starlette.responses import StreamingResponse

from tidings.api.http.access import ADMIN, EXPORT
from tidings.api.http.routing import Call, Routes
from tidings.operations import export
from tidings.operations.export import UserExport
from tidings.recipients import erasure

routes = Routes("Users")


@routes("GET /v1/users/{id}/export", EXPORT)
async def export_user(call: Call, id: str) -> UserExport:
    """Everything that is held about a user."""
    # It has the declared shape, but is streamed, since there is no limit to its size.
    return cast(
        UserExport, StreamingResponse(await export.export_user(call.runtime, id), media_type="application/json")
    )


@routes("DELETE /v1/users/{id}", ADMIN)
async def erase_user(call: Call, id: str) -> None:
    """Erase a user, with their history and pending messages. Their opt-outs live on as keyed hashes."""
    await erasure.erase_user(call.runtime, id)
