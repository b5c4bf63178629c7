"""Export and erasure of a user."""

from typing import cast

from starlette.responses import StreamingResponse

from tidings.api.access import ADMIN, READ
from tidings.api.routing import Call, Routes
from tidings.pipeline.recipients import erasure, export
from tidings.pipeline.recipients.export import UserExport

routes = Routes("Users")


@routes("GET /v1/users/{id}/export", READ)
async def export_user(call: Call, id: str) -> UserExport:
    """Everything that is held about a user."""
    # It has the declared shape, but is streamed, since there is no limit to its size.
    return cast(UserExport, StreamingResponse(await export.export_user(call.core, id), media_type="application/json"))


@routes("DELETE /v1/users/{id}", ADMIN)
async def erase_user(call: Call, id: str) -> None:
    """Erase a user, with their history and pending messages. Their opt-outs live on as keyed hashes."""
    await erasure.erase_user(call.core, id)
