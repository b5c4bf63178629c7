"""Puts the routes together as one ASGI application."""

from collections.abc import Sequence
from functools import cache

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from tidings.api.http.access import Gate
from tidings.api.http.bodies import Budgeted
from tidings.api.http.cors import EndUserCors
from tidings.api.http.errors import respond_to, response_for
from tidings.api.http.openapi import describe_api
from tidings.api.http.routing import Call, Endpoint
from tidings.api.routes import (
    campaigns,
    clicks,
    health,
    keys,
    me,
    notifications,
    operating,
    privacy,
    receipts,
    reloading,
    reports,
    schedules,
    suppressions,
    templates,
    tenants,
    topics,
    unsubscribe,
    users,
    webhooks,
    workflows,
)
from tidings.api.routes.link_pages import LinkPages
from tidings.model.problems import Problem
from tidings.runtime.loop import ends_the_task
from tidings.service import Service

_SUBJECTS = (
    notifications,
    receipts,
    users,
    privacy,
    suppressions,
    templates,
    workflows,
    schedules,
    topics,
    tenants,
    campaigns,
    reports,
    me,
    unsubscribe,
    clicks,
    operating,
    webhooks,
    keys,
)
_ON_EVERY_NODE = [*health.routes.endpoints, *reloading.routes.endpoints]
ENDPOINTS = [*(endpoint for module in _SUBJECTS for endpoint in module.routes.endpoints), *_ON_EVERY_NODE]


def create_app(service: Service, pages: Sequence[BaseRoute] = ()) -> Starlette:
    """A process without the api role answers only for its health, and reloads."""
    gate = Gate(service.runtime)
    if "api" in service.duties.roles:
        routes = [*_routes(ENDPOINTS, service, gate), Route("/openapi.json", _openapi), *pages]
    else:
        routes = _routes(_ON_EVERY_NODE, service, gate)
    app = Starlette(routes=routes, exception_handlers={HTTPException: respond_to, Problem: respond_to})
    app.add_middleware(Budgeted, budget=service.intake.bodies)
    app.add_middleware(LinkPages, runtime=service.runtime)
    if origins := service.runtime.settings.server.cors_origins:
        app.add_middleware(EndUserCors, origins=origins)
    app.router.redirect_slashes = False
    app.state.gate = gate
    app.state.intake = service.intake if "api" in service.duties.roles else None
    return app


def _routes(endpoints: Sequence[Endpoint], service: Service, gate: Gate) -> list[BaseRoute]:
    by_path: dict[str, dict[str, Endpoint]] = {}
    for endpoint in endpoints:
        by_path.setdefault(endpoint.path, {})[endpoint.method] = endpoint
    return [_route(path, by_method, service, gate) for path, by_method in by_path.items()]


def _route(path: str, by_method: dict[str, Endpoint], service: Service, gate: Gate) -> Route:
    async def handle(request: Request) -> Response:
        endpoint = by_method["GET" if request.method == "HEAD" else request.method]
        try:
            caller = await gate.admit(request.headers.get("authorization", ""), endpoint.access)
            return await endpoint.respond(Call(request, service, service.runtime, caller))
        except BaseException as error:  # A panic in a compiled library is no Exception.
            if ends_the_task(error):
                raise
            return response_for(error)

    return Route(path, handle, methods=list(by_method))


async def _openapi(request: Request) -> Response:
    return Response(_document(), media_type="application/json")


@cache
def _document() -> bytes:
    return msgspec.json.encode(describe_api(ENDPOINTS))
