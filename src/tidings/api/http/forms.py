"""Reads what a browser or a mail client posts, within the same limits as any other body."""

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.types import Message

from tidings.api.http.bodies import read_body
from tidings.model.parsing import holds_nul

MAX_FIELDS = 5000


async def read_form(request: Request, limit: int) -> FormData:
    """Text fields, in either form encoding."""
    body = await read_body(request, limit)

    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    form = await Request(request.scope, replay).form(max_files=0, max_fields=MAX_FIELDS, max_part_size=limit)
    for name, value in form.multi_items():
        if "\0" in f"{name}{value}":
            raise holds_nul(name.replace("\0", "")[:100])
    return form
