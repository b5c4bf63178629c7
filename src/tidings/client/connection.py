"""How one call is made: its address and key, its reply, and when it is safe to try again."""

import os
import random
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import count
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from tidings.client.errors import Unreachable, no_answer, not_tidings, problem_in
from tidings.client.plans import Pages, Plan
from tidings.model.problems import Invalid, Problem, Unauthorized
from tidings.model.views import Page

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8420"
PAGE = 200
PASSING = frozenset({408, 429, 502, 503, 504})
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Connection:
    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int, max_wait: float) -> None:
        self.url = service_url(url)
        self._authorization = f"Bearer {_checked_key(key or os.environ.get('TIDINGS_API_KEY', ''))}"
        self.timeout, self.retries, self.max_wait = timeout, retries, max_wait

    def call(
        self,
        method: str,
        path: str,
        shape: type[T],
        json: object = None,
        *,
        query: Mapping[str, Any] | None = None,
        content: Any = None,
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
        repeatable: bool = False,
        timeout: float | None = None,
    ) -> Plan[T]:
        """`repeatable` says that a POST does no harm if it is made twice."""
        request = self.request(
            method,
            path,
            timeout,
            params={name: _in_query(value) for name, value in (query or {}).items() if value is not None} or None,
            content=content if json is None else encode(json),
        )
        request.headers.encoding = "utf-8"  # As the service reads an idempotency key.
        request.headers.update(_headers(json is not None, idempotency_key, headers or {}))
        repeatable = repeatable or bool(idempotency_key) or request.method in ("GET", "PUT", "DELETE")
        try:
            response = yield from self._exchange(request, repeatable)
            return _reply(response, shape)
        except Unreachable as problem:
            problem.idempotency_key = idempotency_key
            raise

    def request(self, method: str, path: str, timeout: float | None = None, **parts: Any) -> httpx.Request:
        headers = {"Authorization": self._authorization, "User-Agent": "tidings-python"}
        extensions = {"timeout": httpx.Timeout(timeout or self.timeout).as_dict()}
        url = f"{self.url}/{path.removeprefix('/')}"
        return httpx.Request(method, url, headers=headers, extensions=extensions, **parts)

    def pages(self, path: str, shape: type[T], query: Mapping[str, Any] | None = None) -> Pages[T]:
        page: type[Page[T]] = Page[shape]  # type: ignore[valid-type]
        return lambda cursor: self.call("GET", path, page, query={"limit": PAGE, **(query or {}), "cursor": cursor})

    def pause(self, tries: int, retry_after: int | None) -> float | None:
        """Seconds to wait after so many tries, or None to give up. Jitter keeps callers from returning together."""
        if tries > self.retries or (retry_after or 0) > self.max_wait:
            return None
        wait = retry_after or 0.25 * 2.0 ** min(tries, 10)
        return min(wait * random.uniform(1, 1.25), self.max_wait)

    def _exchange(self, request: httpx.Request, repeatable: bool) -> Plan[httpx.Response]:
        rewinds = isinstance(request.stream, httpx.ByteStream)  # A file that has been read cannot be sent again.
        for tries in count(1):
            answer: httpx.Response | httpx.RequestError = yield request
            if isinstance(answer, httpx.RequestError):
                problem: Problem = no_answer(request, answer)
                safe = repeatable or isinstance(answer, _NEVER_LEFT)
            elif answer.is_success:
                break
            else:
                problem = problem_in(answer)
                safe = problem.status == 429 or (repeatable and problem.status in PASSING)
            if not (safe and rewinds) or (pause := self.pause(tries, problem.retry_after)) is None:
                raise problem
            yield pause
        assert isinstance(answer, httpx.Response)
        return answer


def path(pattern: str, *names: str | int) -> str:
    """A name with a slash, or made of dots, would reach some other route."""
    for name in map(str, names):
        if name in ("", ".", "..") or "/" in name:
            raise Invalid(f"{name[:100]!r} cannot be an id or a name: those are not empty or dots, and have no `/`.")
    return pattern.format(*(quote(str(name), safe="") for name in names))


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (TypeError, UnicodeError) as error:
        raise Invalid(f"This cannot be sent as JSON: {error}. Use text, numbers, times, lists and dicts.") from None


def on_the_wire(send: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(send)
    if isinstance(lifetime := fields.get("expires_in"), timedelta):
        fields["expires_in"] = lifetime.total_seconds()
    if (excluded := fields.pop("except_", None)) is not None:
        fields["except"] = excluded
    return fields


def _headers(is_json: bool, key: str | None, more: Mapping[str, str]) -> httpx.Headers:
    headers = httpx.Headers({"Content-Type": "application/json"} if is_json else {}, encoding="utf-8")
    if key and key.isprintable() and key == key.strip():  # Any other cannot be a header; a send has it in its body.
        headers["Idempotency-Key"] = key
    headers.update(more)
    return headers


def _reply(response: httpx.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content or b"null", type=shape)
    except msgspec.ValidationError as error:
        detail = f"The reply is not what this client knows ({error}). Upgrade it to the service's version."
        raise Unreachable(detail, code="unknown_reply") from None
    except msgspec.DecodeError:
        raise not_tidings(response) from None


def _in_query(value: Any) -> Any:
    if isinstance(value, Mapping):
        return encode(dict(value)).decode()
    return value.isoformat() if isinstance(value, datetime) else value


def service_url(given: str | None) -> str:
    url = given or os.environ.get("TIDINGS_URL") or DEFAULT_URL
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise Invalid(f"{url!r} is not the service's URL (TIDINGS_URL). Write it like {DEFAULT_URL}.")
    return str(parsed).rstrip("/")


def _checked_key(key: str) -> str:
    if not (key := key.strip()) or not (key.isascii() and key.isprintable()):
        raise Unauthorized("Set TIDINGS_API_KEY to an API key. `tidings keys create NAME --scope admin` makes one.")
    return key
