"""An inbox as server-sent events."""

import asyncio
from contextlib import suppress

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tidings.model.problems import Unavailable
from tidings.recipients.inbox import Follower, InboxItem, InboxWatch, Unread, item_id

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # Or nginx would hold events back.
]


class InboxStream(Response):
    """Lighter than a StreamingResponse, which keeps a task group for each connection."""

    def __init__(self, watch: InboxWatch, follower: Follower) -> None:
        self._watch, self._follower = watch, follower

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
        if scope["method"] != "HEAD":
            hanging_up = asyncio.create_task(self._end_on_disconnect(receive))
            try:
                with self._watch.following(self._follower), suppress(Unavailable):  # The client will resume.
                    await self._stream(send)
            finally:
                hanging_up.cancel()
        await send({"type": "http.response.body"})

    async def _stream(self, send: Send) -> None:
        follower = self._follower
        # An id without data lets a client that drops before its first item resume from here.
        opening = f"id: {item_id(follower.cursor)}\n\n".encode()
        await send({"type": "http.response.body", "body": opening, "more_body": True})
        while not follower.ended:
            await send(
                {
                    "type": "http.response.body",
                    "body": _events(*await follower.news(self._watch.runtime)),
                    "more_body": True,
                }
            )
            await follower.wake.wait()

    async def _end_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._follower.end()


def _events(items: list[InboxItem], unread: Unread | None) -> bytes:
    events = [b"id: %s\ndata: %s\n\n" % (item.id.encode(), msgspec.json.encode(item)) for item in items]
    if unread:
        events.append(b"event: unread\ndata: %s\n\n" % msgspec.json.encode(unread))
    return b"".join(events) or b": still here\n\n"
