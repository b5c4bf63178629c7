"""One table of who may do what, written apart from the routes and tried against each of them."""

import re

from tidings.api.app import ENDPOINTS

CALLERS = ("nobody", "send", "read", "support", "admin", "user")
TABLE = {
    "nobody send read support admin user": """
        GET /healthz, GET /readyz, GET /openapi.json, GET /tidings-inbox.js, GET /u/{token}, POST /u/{token},
        GET /c/{token}, POST /v1/receipts/{provider}, POST /v1/receipts/{tenant}/{provider}""",
    "send read support admin": """
        POST /v1/notifications/explain, GET /v1/notifications/{id}, GET /v1/runs/{id},
        GET /v1/schedules, GET /v1/schedules/{name}, GET /v1/tenants, GET /v1/tenants/{id},
        GET /v1/topics, GET /v1/topics/{name}/subscribers, GET /v1/users/{id}/topics, GET /v1/broadcasts/{id}""",
    "send support admin": """
        POST /v1/notifications/{id}/cancel, POST /v1/runs/{id}/cancel, POST /v1/broadcasts/{id}/cancel""",
    "send admin": """
        POST /v1/notifications, POST /v1/notifications/batch,
        POST /v1/notifications/cancel, POST /v1/notifications/{id}/read,
        PUT /v1/schedules/{name}, DELETE /v1/schedules/{name},
        POST /v1/schedules/{name}/pause, POST /v1/schedules/{name}/resume,
        PUT /v1/users/{id}, POST /v1/users/batch, PUT /v1/users/{id}/preferences, POST /v1/users/{id}/tokens,
        DELETE /v1/users/{id}/tokens, PUT /v1/tenants/{id}, POST /v1/topics/{name}/subscribers,
        POST /v1/users/{id}/devices, DELETE /v1/users/{id}/devices/{device}""",
    "read admin": "GET /v1/users/{id}/export, GET /v1/campaigns/{id}/results",
    "read support admin": """
        GET /metrics, GET /v1/notifications, GET /v1/suppressions,
        GET /v1/users, GET /v1/users/{id}, GET /v1/users/{id}/devices, GET /v1/users/{id}/preferences,
        GET /v1/templates, GET /v1/templates/{name}, GET /v1/templates/{name}/versions,
        GET /v1/partials, GET /v1/partials/{name},
        GET /v1/workflows, GET /v1/workflows/{name}, GET /v1/workflows/{name}/versions, GET /v1/runs,
        GET /v1/audiences, GET /v1/audiences/{id}, POST /v1/audiences/preview,
        GET /v1/campaigns, GET /v1/campaigns/{id}, GET /v1/campaigns/{id}/preflight,
        GET /v1/reports, GET /v1/broadcasts, GET /v1/tenants/{id}/providers,
        GET /v1/lanes, GET /v1/providers, GET /v1/alerts, GET /v1/dead-letters, GET /v1/dead-letters/{id},
        GET /v1/webhooks, GET /v1/webhooks/{name}/dead-events""",
    "support admin": """
        DELETE /v1/suppressions/{id}, POST /v1/dead-letters/replay, POST /v1/webhooks/{name}/dead-events/replay""",
    "admin": """
        DELETE /v1/users/{id}, POST /v1/suppressions,
        PUT /v1/templates/{name}, DELETE /v1/templates/{name}, PUT /v1/partials/{name}, DELETE /v1/partials/{name},
        PUT /v1/workflows/{name}, DELETE /v1/workflows/{name},
        POST /v1/audiences, DELETE /v1/audiences/{id}, POST /v1/imports/users, POST /v1/imports/suppressions,
        POST /v1/campaigns, POST /v1/campaigns/{id}/test, POST /v1/campaigns/{id}/start,
        POST /v1/campaigns/{id}/pause, POST /v1/campaigns/{id}/resume, POST /v1/campaigns/{id}/cancel,
        POST /v1/lanes/{channel}/{priority}/pause, POST /v1/lanes/{channel}/{priority}/resume,
        POST /v1/providers/{name}/pause, POST /v1/providers/{name}/resume, POST /v1/reload,
        DELETE /v1/tenants/{id}, PUT /v1/tenants/{id}/providers/{name}, DELETE /v1/tenants/{id}/providers/{name},
        POST /v1/tenants/{id}/providers/{name}/test,
        POST /v1/keys, GET /v1/keys, DELETE /v1/keys/{id}""",
    "user": """
        GET /v1/me/inbox, POST /v1/me/inbox/read, GET /v1/me/inbox/stream,
        POST /v1/me/inbox/unread, POST /v1/me/inbox/archive, POST /v1/me/inbox/unarchive,
        POST /v1/me/notifications/{id}/read,
        GET /v1/me/preferences, PUT /v1/me/preferences,
        GET /v1/me/topics, PUT /v1/me/topics/{name}, DELETE /v1/me/topics/{name},
        GET /v1/me/devices, POST /v1/me/devices, DELETE /v1/me/devices/{device}""",
}
ALLOWED = {route.strip(): callers.split() for callers, routes in TABLE.items() for route in routes.split(",")}


def test_every_route_is_in_the_table():
    assert {f"{each.method} {each.path}" for each in ENDPOINTS} | {"GET /openapi.json"} == set(ALLOWED)


async def test_every_route_lets_in_those_whom_the_table_names_and_no_others(tidings):
    tokens = {scope: await tidings.create_key(scope) for scope in ("send", "read", "support", "admin")}
    tokens["user"] = (await tidings.post("/v1/users/ada/tokens"))["token"]
    clients = {caller: await tidings.client(tokens.get(caller)) for caller in CALLERS}
    found, expected = {}, {}
    for route, allowed in ALLOWED.items():
        method, path = re.sub(r"{\w+}", "unknown", route).split()
        for caller, client in clients.items():
            async with client.stream(method, path) as reply:
                status = reply.status_code
            found[route, caller] = status if status in (401, 403) or status >= 500 else "let in"
            expected[route, caller] = "let in" if caller in allowed else 401 if caller == "nobody" else 403
    assert found == expected
