"""Login codes, timed from the request to the provider."""

import asyncio
import random
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from bench.harness.nginx import number
from bench.harness.processes import until
from bench.harness.service import USERS, Tidings


class Codes:
    def __init__(self, tidings: Tidings, users: int = USERS, **fields: Any) -> None:
        """`fields` add to or replace those of a code's request."""
        self._tidings, self._users, self._fields = tidings, users, fields
        self.asked_at: dict[int, float] = {}  # By `number`.

    async def send(self) -> None:
        user = f"user-{random.randrange(self._users)}"
        body = {"user": user, "template": "code", "data": {"code": "492817"}, "idempotency_key": uuid.uuid4().hex}
        at = time.time()
        self.asked_at[number((await self._tidings.call("POST", "/v1/notifications", body | self._fields))["id"])] = at

    async def latencies(self) -> list[float]:
        """Milliseconds for each, once all have arrived. It reads nginx's whole log, so call it after the load."""
        arrived_at: dict[int, float] = {}

        async def all_arrived() -> bool:
            arrived_at.update(await asyncio.to_thread(self._tidings.nginx.times_of, self.asked_at))
            return len(arrived_at) == len(self.asked_at)

        await until(all_arrived, "every login code to arrive", seconds=120)
        return [(arrived_at[each] - at) * 1000 for each, at in self.asked_at.items()]


@asynccontextmanager
async def login_codes(tidings: Tidings, per_second: float = 50, users: int = USERS) -> AsyncIterator[Codes]:
    """Codes for the first `users` users throughout the block. A slow answer never puts off the next request."""
    codes = Codes(tidings, users)

    async def keep_sending(group: asyncio.TaskGroup) -> None:
        due = time.monotonic()
        while True:
            group.create_task(codes.send())
            due += 1 / per_second
            await asyncio.sleep(due - time.monotonic())

    async with asyncio.TaskGroup() as group:
        sender = group.create_task(keep_sending(group))
        yield codes
        sender.cancel()


async def idle_latencies(tidings: Tidings, count: int = 200) -> list[float]:
    """One code at a time, at uneven gaps so as not to fall in step with any polling."""
    tidings.nginx.forget()
    codes = Codes(tidings)
    for _ in range(count):
        await codes.send()
        await asyncio.sleep(random.uniform(0.02, 0.04))
    return await codes.latencies()
