"""Every error leaves as RFC 9457 problem+json."""

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tidings.model.problems import Malformed, NotFound, Problem
from tidings.runtime.batching import our_fault


class MethodNotAllowed(Problem):
    status, code = 405, "method_not_allowed"


async def respond_to(request: Request, error: Exception) -> Response:
    return response_for(error)


def response_for(error: BaseException) -> Response:
    problem = as_problem(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if problem.retry_after:
        headers["Retry-After"] = str(problem.retry_after)
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.status in (408, 413):
        headers["Connection"] = "close"  # The rest of the body is not worth reading.
    return Response(msgspec.json.encode(problem.document()), problem.status, headers, "application/problem+json")


def as_problem(error: BaseException) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, ClientDisconnect):
        return Malformed("The body ended early.")
    if not isinstance(error, HTTPException):
        return our_fault(error)
    if error.status_code == 404:
        return NotFound("There is no such route. /openapi.json lists them.")
    if error.status_code == 405:
        return MethodNotAllowed(f"This route takes only {(error.headers or {}).get('Allow')}.")
    return Malformed(error.detail)
