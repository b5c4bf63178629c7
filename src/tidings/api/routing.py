"""Declares a route once, so that its handling and its OpenAPI description come from the same types.

A handler takes a `Call`, the path's parameters by name, and optionally a typed `body` and `query`. It
returns a struct, None for 204, or a Response of its own.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict, TypeVar, Unpack, get_type_hints

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from tidings.api.access import ADMIN, Access, Caller
from tidings.model.keys import ApiKey
from tidings.model.parsing import convert, decode, decode_envelope, holds_nul
from tidings.model.problems import Invalid, TooLarge, TooSlow
from tidings.pipeline.core import Core
from tidings.pipeline.operating import operators
from tidings.service import Service

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

MB = 2**20
BODY_SECONDS = 10  # And one more for each SLOWEST_RATE bytes that have arrived.
SLOWEST_RATE = 10_000


@dataclass(slots=True)
class Call:
    request: Request
    service: Service
    core: Core
    caller: Caller | None


class Extras(TypedDict, total=False):
    status: int
    max_body: int
    batch_of: object
    headers: Mapping[str, str]
    openapi: Mapping[str, Any]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    access: Access
    handler: Callable[..., Awaitable[Any]]
    tag: str
    status: int = 200
    max_body: int = MB
    batch_of: object = None  # The body as documented, where the handler takes its items raw.
    headers: Mapping[str, str] = field(default_factory=dict)  # Those it reads, each with a description.
    openapi: Mapping[str, Any] = field(default_factory=dict)  # Laid over the generated operation.

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    async def respond(self, call: Call) -> Response:
        arguments = await self._arguments(call.request)
        result = await self.handler(call, **arguments)
        if self.access == ADMIN and self.method != "GET" and isinstance(key := call.caller, ApiKey):
            await operators.record_call(call.core, key, "api", self.handler.__name__, self.path, arguments, result)
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(status_code=204)
        return Response(msgspec.json.encode(result), self.status, media_type="application/json")

    async def _arguments(self, request: Request) -> dict[str, Any]:
        arguments = _without_nul(request.path_params)
        if "query" in self.hints:
            arguments["query"] = convert(_without_nul(request.query_params), self.hints["query"], from_text=True)
        elif self.access and request.scope["query_string"]:  # Links and providers may add what they like.
            raise Invalid("This route takes no query. Remove all from the `?` on.")
        if "body" in self.hints:
            body = await read_body(request, self.max_body)
            arguments["body"] = (decode_envelope if self.batch_of else decode)(body, self.hints["body"])
        return arguments


class Routes:
    def __init__(self, tag: str) -> None:
        self._tag = tag
        self.endpoints: list[Endpoint] = []

    def __call__(self, route: str, access: Access, **extras: Unpack[Extras]) -> Callable[[Handler], Handler]:
        method, path = route.split()

        def register(handler: Handler) -> Handler:
            self.endpoints.append(Endpoint(method, path, access, handler, self._tag, **extras))
            return handler

        return register


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Refuses a body as soon as it is known to be too large, or to be trickling in."""
    size, patience, chunks = 0, float(BODY_SECONDS), request.stream()
    loop = asyncio.get_running_loop()
    while max(size, int(request.headers.get("content-length", 0))) <= limit:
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


def _without_nul(params: Mapping[str, str]) -> dict[str, Any]:
    for name, value in params.items():
        if "\0" in value:
            raise holds_nul(name)
    return dict(params)
