"""Lets each operation be written once for both clients.

An operation is a plan: a generator that yields each request to make or pause to take, is sent what came of
it, and returns its result. It does no I/O. `Client` carries plans out by blocking, `AsyncClient` by awaiting.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import httpx

from tidings.model.views import Page

P = ParamSpec("P")
T = TypeVar("T")

Step = httpx.Request | float  # A number is seconds to pause.
Plan = Generator[Step, Any, T]  # A request is answered with its response, or the error that came instead.
Pages = Callable[[str | None], Plan[Page[T]]]  # From a cursor to the plan that fetches its page.


class Blocking(ABC):
    @abstractmethod
    def _take(self, step: Step) -> object: ...

    def _run(self, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                step = plan.send(self._take(step))
        except StopIteration as end:
            result: T = end.value
            return result

    def _walk(self, pages: Pages[T]) -> Iterator[T]:
        page = self._run(pages(None))
        yield from page.items
        while page.next:
            page = self._run(pages(page.next))
            yield from page.items


class Awaiting(ABC):
    @abstractmethod
    async def _take(self, step: Step) -> object: ...

    async def _run(self, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                step = plan.send(await self._take(step))
        except StopIteration as end:
            result: T = end.value
            return result

    async def _walk(self, pages: Pages[T]) -> AsyncIterator[T]:
        cursor = None
        while True:
            page = await self._run(pages(cursor))
            for item in page.items:
                yield item
            if not (cursor := page.next):
                return


class _Method:
    """Becomes an ordinary method of whichever client it is looked up on, so `help` and mocks see it as one."""

    def __init__(self, define: Callable[..., Any]) -> None:
        self._define = define

    def _bind(self, method: Callable[..., Any], client: object) -> Any:
        method = wraps(self._define)(method)
        return method if client is None else MethodType(method, client)


class operation(_Method, Generic[P, T]):
    """A plan as a method: it returns the result on `Client`, and is awaited on `AsyncClient`."""

    def __init__(self, define: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        super().__init__(define)

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: object, owner: type) -> Any:
        def blocking(client: Blocking, /, *args: Any, **kwargs: Any) -> Any:
            return client._run(self._define(client, *args, **kwargs))

        async def awaiting(client: Awaiting, /, *args: Any, **kwargs: Any) -> Any:
            return await client._run(self._define(client, *args, **kwargs))

        return self._bind(awaiting if issubclass(owner, Awaiting) else blocking, client)


class listing(_Method, Generic[P, T]):
    """A list as a method: its items, for `for` or `async for`, fetched a page at a time as they are used."""

    def __init__(self, define: Callable[Concatenate[Any, P], Pages[T]]) -> None:
        super().__init__(define)

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: object, owner: type) -> Any:
        def walking(client: Blocking | Awaiting, /, *args: Any, **kwargs: Any) -> Any:
            return client._walk(self._define(client, *args, **kwargs))

        return self._bind(walking, client)
