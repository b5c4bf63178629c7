"""Hands messages to providers. It knows nothing of the store, so it can run in a process of its own."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import structlog
from msgspec import Struct

from tidings.model.messages import Message, Outcome
from tidings.model.time import Clock, Instant
from tidings.pipeline.loop import ends_the_task
from tidings.providers import Provider

log = structlog.get_logger()

Ended = Callable[[Outcome | None], None]  # None: it was too late, and no call was made.


class Call(Struct, array_like=True):
    provider: str
    message: Message
    start_by: Instant


class Caller(Protocol):
    def start(self, call: Call, ended: Ended) -> None:
        """Unless this raises, `ended` is called once, on a later turn of the event loop."""


class LocalCaller:
    def __init__(self, providers: Mapping[str, Provider[Any]], clock: Clock) -> None:
        self._providers, self._clock = providers, clock
        self._tasks: dict[Ended, asyncio.Task[None]] = {}

    def start(self, call: Call, ended: Ended) -> None:
        self._tasks[ended] = asyncio.get_running_loop().create_task(self._call(call, ended))

    async def _call(self, call: Call, ended: Ended) -> None:
        try:
            in_time = self._clock.now() <= call.start_by
            outcome = await self._providers[call.provider].send(call.message) if in_time else None
        except BaseException as error:
            if ends_the_task(error):
                raise
            outcome = failed(call.message.id, error)
        del self._tasks[ended]
        ended(outcome)


def failed(delivery: str | None, error: BaseException) -> Outcome:
    """For a fault of ours or of an adapter's. Whatever it was, the claim must end."""
    log.error("call_failed", delivery=delivery, exc_info=error)
    return Outcome("unsure", f"the call raised {type(error).__name__}")
