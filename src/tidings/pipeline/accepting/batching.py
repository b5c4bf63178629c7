"""Concurrent requests share the work: a batch is whatever is waiting, so an idle service adds no delay."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from msgspec import Struct

from tidings.model.problems import Problem

In = TypeVar("In")
Out = TypeVar("Out")

CROWD = 16  # Of requests in one batch.
GATHER_SECONDS = 0.01


class _Request(Struct, Generic[In, Out]):
    items: Sequence[In]
    done: asyncio.Future[list[Out | Problem]]
    results: list[Out | Problem] = []
    taken: int = 0


class Batcher(Generic[In, Out]):
    """Items are handled in the order submitted, at most `size` at a time, or about as many as `room` allows."""

    def __init__(
        self,
        handle: Callable[[list[In]], Awaitable[Sequence[Out | Problem]]],
        size: int,
        room: Callable[[int], Awaitable[int]] | None = None,
    ) -> None:
        self._handle, self._size, self._room = handle, size, room
        self._waiting: deque[_Request[In, Out]] = deque()
        self._task: asyncio.Task[None] | None = None
        self._untaken = self._expected = 0  # Items.
        self._gathered = asyncio.Event()
        self.has_crowd = False

    def submit(self, items: Sequence[In]) -> asyncio.Future[list[Out | Problem]]:
        """One result for each item. A Problem that stops a whole batch is the result of each item in it."""
        request: _Request[In, Out] = _Request(items, asyncio.get_running_loop().create_future())
        if not items:
            request.done.set_result([])
            return request.done
        self._waiting.append(request)
        self._untaken += len(items)
        if self._untaken >= self._expected:
            self._gathered.set()
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        return request.done

    async def _drain(self) -> None:
        while self._waiting:
            parts = self._take(self._stretch(await self._room(self._size)) if self._room else self._size)
            self.has_crowd = len(parts) >= CROWD
            try:
                await self._run(parts)
            except Exception as error:
                self._fail(parts, error)
            if self.has_crowd:
                await self._gather(sum(len(part) for _, part in parts))
        self._task, self.has_crowd = None, False

    async def _gather(self, answered: int) -> None:
        """A crowd that has been answered asks again. Wait for most of it, or it splits into small batches."""
        self._expected = min(self._size, self._untaken + answered) * 7 // 8
        if self._untaken < self._expected:
            self._gathered.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(GATHER_SECONDS):
                    await self._gathered.wait()

    def _stretch(self, room: int) -> int:
        """Leave no small remainder, which would cost as much to handle as a whole batch. A crowd's joins the next."""
        most = min(self._size, room * 4 // 3)
        return most if self._untaken <= most and len(self._waiting) < CROWD else room

    def _take(self, room: int) -> list[tuple[_Request[In, Out], Sequence[In]]]:
        parts = []
        while room and self._waiting:
            request = self._waiting[0]
            part = request.items[request.taken : request.taken + room]
            parts.append((request, part))
            request.taken += len(part)
            self._untaken -= len(part)
            room -= len(part)
            if request.taken == len(request.items):
                self._waiting.popleft()
        return parts

    async def _run(self, parts: list[tuple[_Request[In, Out], Sequence[In]]]) -> None:
        batch = [item for _, part in parts for item in part]
        try:
            results = await self._handle(batch)
        except Problem as problem:
            results = [problem] * len(batch)
        start = 0
        for request, part in parts:
            request.results += results[start : start + len(part)]
            start += len(part)
            if len(request.results) == len(request.items) and not request.done.done():
                request.done.set_result(request.results)

    def _fail(self, parts: list[tuple[_Request[In, Out], Sequence[In]]], error: Exception) -> None:
        for request, _ in parts:
            if not request.done.done():
                request.done.set_exception(error)
            if self._waiting and self._waiting[0] is request:
                self._waiting.popleft()
                self._untaken -= len(request.items) - request.taken
