"""The two clients. They differ only in how they wait."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from ssl import SSLContext
from typing import IO, Self

import httpx

from tidings.client.connection import Connection
from tidings.client.errors import no_answer, problem_in
from tidings.client.operations import Operations
from tidings.client.plans import Awaiting, Blocking, Step


class Client(Operations, Blocking):
    """Talks to a Tidings service. Make one and share it; it is safe across threads.

    `url` and `key` default to TIDINGS_URL and TIDINGS_API_KEY. A call is tried again up to `retries` times
    where that is safe, unless the service asks for a pause of over `max_wait` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 3,
        max_wait: float = 60,
        verify: SSLContext | bool = True,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self._api = Connection(url, key, timeout, retries, max_wait)
        self._http, self._sleep = httpx.Client(verify=verify), sleep

    def download(self, path: str, file: IO[bytes]) -> None:
        """Write the reply to a GET into a file as it arrives, such as a campaign's results. It is not retried."""
        request = self._api.request("GET", path)
        try:
            with closing(self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    response.read()
                    raise problem_in(response)
                file.writelines(response.iter_bytes())
        except httpx.RequestError as error:
            raise no_answer(request, error) from error

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, step: Step) -> object:
        try:
            return self._http.send(step) if isinstance(step, httpx.Request) else self._sleep(step)
        except httpx.RequestError as error:
            return error


class AsyncClient(Operations, Awaiting):
    """`Client` for asyncio: await its methods, and use `async for` on its lists."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 3,
        max_wait: float = 60,
        verify: SSLContext | bool = True,
        sleep: Callable[[float], Awaitable[object]] = asyncio.sleep,
    ) -> None:
        self._api = Connection(url, key, timeout, retries, max_wait)
        self._http, self._sleep = httpx.AsyncClient(verify=verify), sleep

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _take(self, step: Step) -> object:
        try:
            return await (self._http.send(step) if isinstance(step, httpx.Request) else self._sleep(step))
        except httpx.RequestError as error:
            return error
