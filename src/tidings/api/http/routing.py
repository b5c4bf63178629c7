"""Declares a route once, so that its handling and its OpenAPI description come from the same types.

A handler takes a `Call`, the path's parameters by name, and optionally a typed `body` and `query`. It
returns a struct, None for 204, or a Response of its own.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict, TypeVar, Unpack, get_type_hints

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from tidings.api.http.access import READ, SUPPORT, Access, Caller
from tidings.api.http.bodies import read_body as read_body
from tidings.api.http.bodies import stream_body as stream_body
from tidings.model.keys import ApiKey
from tidings.model.parsing import convert, decode, decode_envelope, holds_nul
from tidings.model.problems import Invalid
from tidings.operations import operators
from tidings.runtime.runtime import Runtime
from tidings.service import Service
from tidings.store.queries.operators import Via

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

MB = 2**20


@dataclass(slots=True)
class Call:
    request: Request
    service: Service
    runtime: Runtime
    caller: Caller | None
    body_size: int = field(default=0, kw_only=True)  # Once a typed `body` has been read.
    # For the record of actions. A handler that finds nothing to do says so, and is then not recorded.
    changed: bool = field(default=True, kw_only=True)
    detail: str = field(default="", kw_only=True)

    def header(self, name: str) -> bytes:
        return self.request.headers.get(name, "").encode("latin-1")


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
        arguments = await self._arguments(call)
        result = await self.handler(call, **arguments)
        if isinstance(key := call.caller, ApiKey) and self._is_recorded(key):
            await self.record(call, key, "api", arguments, result)
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(status_code=204)
        return Response(msgspec.json.encode(result), self.status, media_type="application/json")

    async def record(self, call: Call, key: ApiKey, via: Via, arguments: Mapping[str, object], result: object) -> None:
        if call.changed:
            target = operators.target_of(self.path, arguments, result)
            await operators.record(call.runtime, key, via, self.handler.__name__, target, call.detail)

    def _is_recorded(self, key: ApiKey) -> bool:
        """The changes that staff make. What a backend does all day is left out."""
        is_change = self.method != "GET" and not self.access >= READ
        return is_change and (self.access <= SUPPORT or key.scope == "support")

    async def _arguments(self, call: Call) -> dict[str, Any]:
        request = call.request
        arguments = _without_nul(request.path_params)
        if "query" in self.hints:
            arguments["query"] = convert(_without_nul(request.query_params), self.hints["query"], from_text=True)
        elif self.access and request.scope["query_string"]:  # Links and providers may add what they like.
            raise Invalid("This route takes no query. Remove all from the `?` on.")
        if "body" in self.hints:
            body = await read_body(request, self.max_body)
            call.body_size = len(body)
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


def _without_nul(params: Mapping[str, str]) -> dict[str, Any]:
    for name, value in params.items():
        if "\0" in value:
            raise holds_nul(name)
    return dict(params)
