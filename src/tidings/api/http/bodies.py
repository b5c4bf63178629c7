"""Reads a request's body: within its route's limit, at a fair pace, and within the budget for all bodies."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from tidings.model.problems import TooLarge, TooSlow
from tidings.pipeline.accept.bodies import MB, BodyBudget, Busy, Share, grade

BODY_SECONDS = 10  # And one more for each SLOWEST_RATE bytes that have arrived.
SLOWEST_RATE = 10_000

_SHARE = "tidings.share"


class Budgeted:
    """Each request keeps its share until it is answered, since what is made from a body lives that long."""

    def __init__(self, app: ASGIApp, budget: BodyBudget) -> None:
        self._app, self._budget = app, budget

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(Share(self._budget)) as scope[_SHARE]:
            await self._app(scope, receive, send)


async def read_body(request: Request, limit: int) -> bytes:
    share: Share = request.scope[_SHARE]
    chunks, kept, declared = _chunks(request, limit), [], _declared(request)
    try:
        if grade(declared) and declared <= limit:
            await share.reserve(declared)
        async for chunk in chunks:
            share.add(len(chunk))
            kept.append(chunk)
    except Busy:
        kept.clear()
        share.close()
        # Many clients listen only once they have sent everything, and would see a broken connection instead.
        async for _ in chunks:
            pass
        raise
    return b"".join(kept)


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    """For a caller that keeps none of it. Only the piece in hand counts, and a long upload is not refused for that."""
    share: Share = request.scope[_SHARE]
    async for chunk in _chunks(request, limit):
        share.set(len(chunk))
        yield chunk
        share.set(0)


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Refuses a body as soon as it is known to be too large, or to be trickling in."""
    size, patience, chunks = 0, float(BODY_SECONDS), request.stream()
    loop, declared = asyncio.get_running_loop(), _declared(request)
    while max(size, declared) <= limit:
        deadline = loop.time() + patience
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, b"")
        except TimeoutError:
            raise TooSlow(f"The body is arriving too slowly. Send {SLOWEST_RATE} bytes a second or more.") from None
        if not chunk:
            return
        size += len(chunk)
        patience = deadline - loop.time() + len(chunk) / SLOWEST_RATE
        yield chunk
    raise TooLarge(f"The body is over this route's limit of {limit // MB} MB. Send less at a time.")


def _declared(request: Request) -> int:
    return int(request.headers.get("content-length", 0))
