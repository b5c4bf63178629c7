"""Connections to one SMTP server, opened as mail needs them and as the server allows.

A sender takes an idle connection, or waits for the first that is either given back or newly opened.
Opening runs apart from the senders, so a server that refuses or ignores one more connection costs no
mail: the pool stays at its size for a while. Senders hear of a failure only when no connection is left.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine

from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import SECOND, Clock, Instant
from tidings.providers.email.smtp_connection import Connection

IDLE_FOR = 15 * SECOND  # Servers count idle connections against us, and firewalls drop them in silence.
HOLD_SIZE_FOR = 15 * SECOND
FIRST_WAVE = 4  # Opened at once. After that the pool at most doubles, so a wrong password is tried seldom.


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[Connection]], limit: int, clock: Clock) -> None:
        self._connect = connect
        self._limit = limit
        self._clock = clock
        self._open: set[Connection] = set()
        self._opening = 0
        self._idle: deque[Connection] = deque()
        self._waiting: dict[Priority, deque[asyncio.Future[Connection]]] = {
            priority: deque() for priority in PRIORITIES
        }
        self._held_size = limit
        self._held_until: Instant = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._sweeping = False

    def __len__(self) -> int:
        return len(self._open)

    async def take(self, priority: Priority, deadline: float) -> Connection:
        """Raises what opening a connection raised, or TimeoutError at `deadline` on the loop's clock."""
        while self._idle:
            connection = self._idle.pop()  # The newest, so that spare ones grow old and are closed.
            if connection.is_open:
                return connection
            self.discard(connection)
        waiter: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        self._waiting[priority].append(waiter)
        self._grow()
        try:
            async with asyncio.timeout_at(deadline):
                return await waiter
        except (TimeoutError, asyncio.CancelledError):
            if waiter in self._waiting[priority]:
                self._waiting[priority].remove(waiter)
            elif not waiter.cancelled() and not waiter.exception():  # Served in the same instant.
                self.give_back(waiter.result())
            raise

    def give_back(self, connection: Connection) -> None:
        if waiter := self._next_waiter():
            waiter.set_result(connection)
            return
        connection.used, connection.idle_since = True, self._clock.now()
        self._idle.append(connection)
        if not self._sweeping:
            self._sweeping = True
            self._start(self._sweep())

    def discard(self, connection: Connection) -> None:
        connection.close()
        self._open.discard(connection)
        self._grow()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._opening, self._sweeping = 0, False
        idle, self._idle = self._idle, deque()
        await asyncio.gather(*map(self._quit, idle))

    def _next_waiter(self) -> asyncio.Future[Connection] | None:
        for line in self._waiting.values():
            while line:
                if not (waiter := line.popleft()).done():
                    return waiter
        return None

    def _grow(self) -> None:
        size = self._held_size if self._clock.now() < self._held_until else self._limit
        waiting = sum(map(len, self._waiting.values()))
        wanted = min(waiting, size - len(self), max(FIRST_WAVE, len(self)))
        while self._opening < wanted:
            self._opening += 1
            self._start(self._open_one())

    async def _open_one(self) -> None:
        try:
            connection = await self._connect()
        except Exception as error:
            self._opening -= 1
            self._failed_to_open(error)
        else:
            self._opening -= 1
            self._open.add(connection)
            self.give_back(connection)
            self._grow()

    def _failed_to_open(self, error: Exception) -> None:
        if size := len(self) + self._opening:
            self._held_size, self._held_until = size, self._clock.now() + HOLD_SIZE_FOR
            return
        self._held_until = 0  # An outage says nothing about how many connections the server allows.
        while waiter := self._next_waiter():
            waiter.set_exception(error)

    async def _sweep(self) -> None:
        while self._idle:
            due = self._idle[0].idle_since + IDLE_FOR
            if self._clock.now() < due:
                await self._clock.wait(asyncio.Event(), due)
            else:
                self._start(self._quit(self._idle.popleft()))
        self._sweeping = False

    async def _quit(self, connection: Connection) -> None:
        try:
            await connection.quit()
        finally:
            self.discard(connection)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
