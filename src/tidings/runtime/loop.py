"""A stage that runs in the background: do a step, then wait until there is reason to do another."""

import asyncio
from abc import ABC, abstractmethod

import structlog

from tidings.model.problems import Unavailable
from tidings.model.time import LEAST_STEP, MINUTE, SECOND, Instant
from tidings.runtime.runtime import Runtime

log = structlog.get_logger()

POLL = 500  # Other processes' work is noticed this soon, even if no announcement arrives.
STUCK_AFTER = 5 * MINUTE  # Far longer than any timeout that a step waits for.


class Loop(ABC):
    poll = POLL

    def __init__(self, runtime: Runtime, *topics: str) -> None:
        self.runtime = runtime
        self.wake = asyncio.Event()
        self.stopping = False
        self.failure: BaseException | None = None  # What the last step raised.
        self.set_back = 0  # How far the clock has gone back since the step before this one.
        self._step_began: Instant | None = None
        self._last_began = runtime.clock.now()
        for topic in topics:
            runtime.db.listen(topic, self.wake)

    @abstractmethod
    async def step(self) -> Instant | None:
        """Do one short piece of work. Returns when the next is due, if that is known."""

    async def end_faulty(self) -> bool:
        """After a step has raised: end the rows that are to blame, if any. See faults.py."""
        return False

    @property
    def finished(self) -> bool:
        return self.stopping

    @property
    def stuck(self) -> bool:
        return self._step_began is not None and self.runtime.clock.now() > self._step_began + STUCK_AFTER

    def stop(self) -> None:
        self.stopping = True
        self.wake.set()

    async def run(self) -> None:
        clock = self.runtime.clock
        while not self.finished:
            self.wake.clear()
            due_at = await self._try_step()
            now = clock.now()
            if not self.finished and (due_at is None or due_at > now):
                poll_at = now - now % self.poll + self.poll  # Stages that wake together cost an idle service less.
                await clock.wait(self.wake, poll_at if due_at is None else min(due_at, poll_at))

    async def _try_step(self) -> Instant | None:
        self._step_began = now = self.runtime.clock.now()
        self.set_back = self._last_began - now if now < self._last_began - LEAST_STEP else 0
        self._last_began = now
        try:
            due_at = await self._step_past_faults()
        except BaseException as error:  # A panic in a compiled library is no Exception, nor is a stray cancellation.
            if ends_the_task(error):
                raise
            self._report(error)
            return self.runtime.clock.now() + SECOND
        finally:
            self._step_began = None
        if self.failure:
            log.info("stage_recovered", stage=type(self).__name__)
        self.failure = None
        return due_at

    async def _step_past_faults(self) -> Instant | None:
        try:
            return await self.step()
        except BaseException as error:
            if ends_the_task(error) or isinstance(error, Unavailable) or not await self.end_faulty():
                raise
            return 0

    def _report(self, error: BaseException) -> None:
        if not isinstance(error, Unavailable):
            log.error("stage_failed", stage=type(self).__name__, exc_info=error)
        elif not self.failure:
            log.warning("store_unavailable", stage=type(self).__name__, detail=error.detail)
        self.failure = error


def ends_the_task(error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return isinstance(error, KeyboardInterrupt | SystemExit | GeneratorExit)
