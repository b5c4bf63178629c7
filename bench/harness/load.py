"""Load that costs little to make: bodies are built ahead, and only their idempotency keys are filled in."""

import asyncio
import os
import random
import time
from array import array
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import cycle, takewhile
from typing import Any

import msgspec
from msgspec import Struct

from bench.harness.nginx import number
from bench.harness.processes import Failure, cpu_seconds
from bench.harness.service import USERS, Tidings, data

BATCH = 500
CLIENTS = 4


class _Result(Struct):
    id: str = ""
    error: Any = None


class _Results(Struct):
    results: list[_Result]


_decode = msgspec.json.Decoder(_Results).decode


def blank_requests(count: int, users: int = USERS, **fields: Any) -> list[bytes]:
    """Requests to random users, each with `%s` for its key.

    `fields` add to or replace those of a request. One that is a function is called with the request's number.
    """
    chance = random.Random(1)
    requests = (
        {"user": f"user-{chance.randrange(users)}", "template": "order", "data": data(index)}
        | {name: value(index) if callable(value) else value for name, value in fields.items()}
        for index in range(count)
    )
    return [msgspec.json.encode(each).replace(b"%", b"%%")[:-1] + b',"idempotency_key":"%s"}' for each in requests]


def time_text(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def random_keys(count: int) -> tuple[bytes, ...]:
    return tuple(os.urandom(16 * count).hex(" ", 16).encode().split())


class Batches:
    """`count` notifications as bodies for the batch route. Past 120,000 the same ones come round, with new keys."""

    def __init__(self, count: int, users: int = USERS, **fields: Any) -> None:
        self.count = count
        requests = blank_requests(min(count, 4 * USERS), users, **fields)
        self._whole = [self._join(requests[at : at + BATCH]) for at in range(0, len(requests) - BATCH + 1, BATCH)]
        self._rest = self._join(requests[: count % BATCH])

    def __iter__(self) -> Iterator[bytes]:
        for _, blank in zip(range(self.count // BATCH), cycle(self._whole)):
            yield blank % random_keys(BATCH)
        if self.count % BATCH:
            yield self._rest % random_keys(self.count % BATCH)

    @staticmethod
    def _join(requests: list[bytes]) -> bytes:
        return b'{"notifications":[' + b",".join(requests) + b"]}"


def for_seconds(seconds: float, **fields: Any) -> Iterator[bytes]:
    """Batches without end, until this long after the first is taken."""
    batches = Batches(BATCH * 10**9, **fields)

    def bodies() -> Iterator[bytes]:
        deadline = time.monotonic() + seconds
        yield from takewhile(lambda _: time.monotonic() < deadline, batches)

    return bodies()


async def flood(
    tidings: Tidings, bodies: Iterable[bytes], clients: int = CLIENTS, *, lead: int | None = None
) -> "array[int]":
    """Post batches as fast as they are taken, and return the `number` of each notification.

    With `lead`, keep no more than that many ahead of nginx, so that a long run does not fill the lane.
    """
    accepted, remaining = array("q"), iter(bodies)

    async def client() -> None:
        for body in remaining:
            results = _decode(await tidings.call_raw("POST", "/v1/notifications/batch", body)).results
            if refused := next((each.error for each in results if each.error), None):
                raise Failure(f"A notification was refused: {refused}")
            accepted.extend([number(each.id) for each in results])
            if lead is not None and len(accepted) > lead:
                await tidings.nginx.wait_for(len(accepted) - lead)

    await asyncio.gather(*(client() for _ in range(clients)))
    return accepted


async def hold_back(tidings: Tidings, lane: str, count: int, **fields: Any) -> "array[int]":
    """Pause a lane, such as `email/bulk`, and leave this many waiting in it."""
    await tidings.call("POST", f"/v1/lanes/{lane}/pause")
    accepted = await flood(tidings, Batches(count, **fields))
    await tidings.settle(count, seconds=120 + count / 1000)
    return accepted


async def idle_share(tidings: Tidings, seconds: float) -> float:
    """Per cent of one core."""
    await asyncio.sleep(2)  # For the last checkpoint.
    before = tidings.cpu_seconds()
    await asyncio.sleep(seconds)
    return (tidings.cpu_seconds() - before) / seconds * 100


class Throughput(Struct):
    rate: float  # A second, from the first request to the last arrival.
    cpu: float  # Microseconds for each notification, as are the next two.
    store_cpu: float  # Of the database and the broker, where the benchmark started them.
    harness_cpu: float  # Of nginx and this process, which share the cores with the service.


async def measure(tidings: Tidings, send: Callable[[], Awaitable["array[int]"]]) -> Throughput:
    """Time `send` and all that follows from it, then check that each message arrived exactly once."""
    nginx = tidings.nginx

    def spent() -> tuple[float, float, float]:
        return tidings.cpu_seconds(), cpu_seconds(*tidings.store_pids), cpu_seconds(nginx.pid) + time.process_time()

    nginx.forget()
    stuck = await tidings.depth()
    before, began = spent(), time.time()
    accepted = await send()
    ended = await nginx.wait_for(len(accepted))
    await tidings.settle(stuck)
    costs = [(after - earlier) / len(accepted) * 1e6 for after, earlier in zip(spent(), before, strict=True)]
    nginx.check_once(accepted)
    return Throughput(len(accepted) / (ended - began), *costs)


async def measure_batches(tidings: Tidings, count: int, **fields: Any) -> Throughput:
    batches = Batches(count, **fields)
    return await measure(tidings, lambda: flood(tidings, batches, lead=500_000))
