"""Concurrent requests share the work: a batch is whatever is waiting, so an idle service adds no delay.

It all runs on the event loop. A batcher is idle, or has one task that takes a batch, has it handled, answers those
requests that are now complete, and goes round again until none is waiting.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

import structlog
from msgspec import Struct

from tidings.model.problems import Problem
from tidings.model.sizes import PART
from tidings.runtime.commits import MANY, Gathering
from tidings.runtime.loop import ends_the_task

log = structlog.get_logger()

In = TypeVar("In")
Out = TypeVar("Out")

GATHER_SECONDS = 0.01


class _Request(Struct, Generic[In, Out]):
    items: Sequence[In]
    item_size: int  # In bytes, on average.
    done: asyncio.Future[list[Out | Problem]]
    results: list[Out | Problem] = []
    taken: int = 0


class Batcher(Generic[In, Out]):
    """Items are handled in the order submitted, at most `size` at a time, or as many as `pace` allows.

    A batch is also at most `PART` bytes, or else one item. `handle` may answer for only the first few, and is then
    given the rest again. If it raises, it must have done nothing.
    """

    def __init__(
        self,
        handle: Callable[[list[In]], Awaitable[Sequence[Out | Problem]]],
        size: int,
        pace: Callable[[int, int], Awaitable[int]] | None = None,
    ) -> None:
        self._handle, self._size, self._pace = handle, size, pace
        self._waiting: deque[_Request[In, Out]] = deque()
        self._task: asyncio.Task[None] | None = None
        self._untaken = 0  # Items.
        self._callers = Gathering()

    @property
    def is_idle(self) -> bool:
        return self._task is None

    def submit(self, items: Sequence[In], size: int = 0) -> asyncio.Future[list[Out | Problem]]:
        """One result for each of these items, of `size` bytes in all. A Problem that stops a batch is that of each."""
        done: asyncio.Future[list[Out | Problem]] = asyncio.get_running_loop().create_future()
        if not items:
            done.set_result([])
            return done
        self._waiting.append(_Request(items, size // len(items) or 1, done))
        self._untaken += len(items)
        self._callers.arrived(len(items))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        return done

    async def _drain(self) -> None:
        while self._waiting:
            parts = self._take(await self._pace(self._size, len(self._waiting)) if self._pace else self._size)
            await self._run(parts)
            if len(parts) >= MANY:  # Those callers will ask again. Without them, the batches would get ever smaller.
                answered = sum(len(part) for _, part in parts)
                self._callers.expect(min(self._size, self._untaken + answered) * 7 // 8 - self._untaken)
                await self._callers.wait(GATHER_SECONDS)
        self._task = None

    def _take(self, room: int) -> list[tuple[_Request[In, Out], Sequence[In]]]:
        parts: list[tuple[_Request[In, Out], Sequence[In]]] = []
        bytes_left = PART
        while room and self._waiting:
            request = self._waiting[0]
            fitting = max(bytes_left // request.item_size, 0 if parts else 1)
            if not (part := request.items[request.taken : request.taken + min(room, fitting)]):
                break
            parts.append((request, part))
            request.taken += len(part)
            self._untaken -= len(part)
            room -= len(part)
            bytes_left -= len(part) * request.item_size
            if request.taken == len(request.items):
                self._waiting.popleft()
        return parts

    async def _run(self, parts: list[tuple[_Request[In, Out], Sequence[In]]]) -> None:
        results = await self._results([item for _, part in parts for item in part])
        start = 0
        for request, part in parts:
            request.results += results[start : start + len(part)]
            start += len(part)
            if len(request.results) == len(request.items) and not request.done.done():
                request.done.set_result(request.results)

    async def _results(self, batch: list[In]) -> list[Out | Problem]:
        """A batch that raises is halved until the item at fault stands alone, and only that one is refused."""
        results: list[Out | Problem] = []
        pending = [batch]  # The next is last.
        while pending:
            items = pending.pop()
            try:
                answers = await self._handle(items)
            except Problem as problem:
                answers = [problem] * len(items)
            except BaseException as error:  # A panic in a compiled library is no Exception.
                if ends_the_task(error):
                    raise
                if half := len(items) // 2:
                    pending += [items[half:], items[:half]]
                    continue
                answers = [our_fault(error)]
            results += answers
            if rest := items[len(answers) :]:
                pending.append(rest)
        return results


def our_fault(error: BaseException) -> Problem:
    log.error("request_failed", exc_info=error)
    return Problem("Something went wrong on our side. The service's log says what.")
