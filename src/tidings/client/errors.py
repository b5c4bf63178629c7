"""A refusal is raised as the same `Problem` that the service raised. These are the ways to fail without one."""

from collections.abc import Sequence
from typing import Any

import httpx
import msgspec

from tidings.model import problems
from tidings.model.problems import Problem, ProblemDocument

BY_STATUS: dict[int, type[Problem]] = {
    each.status: each for each in Problem.__subclasses__() if each.__module__ == problems.__name__
}


class Unreachable(Problem):
    """No answer came from Tidings. A send may have been taken, so repeat it with `idempotency_key`."""

    status, code = 502, "unreachable"
    idempotency_key: str | None = None


class BatchInterrupted(Problem):
    """A batch failed after part of it was answered. `__cause__` says why.

    `results` has None for each item with no answer. Repeating the batch with `idempotency_key` is safe.
    """

    status, code = 502, "batch_interrupted"
    results: Sequence[Any] = ()
    idempotency_key: str | None = None


def problem_in(response: httpx.Response) -> Problem:
    try:
        document = msgspec.json.decode(response.content, type=ProblemDocument)
    except msgspec.DecodeError:
        problem: Problem = not_tidings(response)
    else:
        problem = BY_STATUS.get(document.status, Problem)(document.detail, code=document.code)
    wait = response.headers.get("retry-after", "")
    problem.status, problem.retry_after = response.status_code, int(wait) if wait.isdecimal() else None
    return problem


def not_tidings(response: httpx.Response) -> Unreachable:
    return Unreachable(
        f"{origin(response.url)} answered {response.status_code}, but not as Tidings does. "
        "Check the URL, and any proxy in front of the service."
    )


def no_answer(request: httpx.Request, error: httpx.RequestError) -> Unreachable:
    problem = Unreachable(
        f"No answer from {origin(request.url)} ({str(error) or type(error).__name__}). "
        "Check that `tidings serve` is running, and that the URL (TIDINGS_URL) names it."
    )
    problem.__cause__ = error
    return problem


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
