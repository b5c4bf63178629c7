"""Processes that render slow mail on every core, for as long as there is a run of it.

They only compute, so they hold nothing that matters. Whatever one fails to render is rendered again by its caller, who
then has the error. Each leaves when its input is closed, as it also is when its parent dies.
"""

import asyncio
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, thread_time

import msgspec
import structlog

from tidings.config import Settings
from tidings.model.templates import Content, Template
from tidings.runtime.catalog import MAX_CACHED
from tidings.templates.composing import Brief, compose

log = structlog.get_logger()

WORTH_SECONDS = 0.004  # For one message. Passing it over and back takes a tenth of that.
START_AFTER_SECONDS = 2.0  # Of such rendering in a row, since each process takes a second to start and 70 MB.
IDLE_SECONDS = 60
MOST = 8
LONGEST_LINE = 2**24

_MAIN = "from tidings.pipeline.send.render_pool import main; main()"

Answer = tuple[Content, float]  # With the seconds that it took.

_decode_job = msgspec.json.Decoder(tuple[Brief, Template, str]).decode
_decode_answer: Callable[[bytes], Answer | None] = msgspec.json.Decoder(Answer | None).decode


class RenderPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._spent = self._noted_at = 0.0
        self._running: asyncio.Task[None] | None = None
        self._idle: list[Process] = []
        self._room: asyncio.Semaphore | None = None
        self._was_used = False

    def note(self, seconds: float) -> None:
        """Of a message that the caller has rendered itself."""
        if seconds >= WORTH_SECONDS and self._running is None:
            is_same_run = monotonic() - self._noted_at < seconds + 1
            self._spent, self._noted_at = seconds + (self._spent if is_same_run else 0), monotonic()
            if self._spent >= START_AFTER_SECONDS:
                self._spent, self._running = 0, asyncio.create_task(self._run())

    async def render(self, brief: Brief, template: Template, link: str, is_late: Callable[[], bool]) -> Answer | None:
        """None where the pool is not running, where it is too late by now, and for any error."""
        if (room := self._room) is None:
            return None
        idle, self._was_used = self._idle, True
        async with room:
            if room is not self._room or is_late():
                return None
            process = idle.pop()
            try:
                return _decode_answer(await _ask(process, msgspec.json.encode((brief, template, link)) + b"\n"))
            except (OSError, RuntimeError, ValueError):  # It has died. The pool starts anew if the work goes on.
                self.close()
                return None
            finally:
                idle.append(process)

    def close(self) -> None:
        if self._running and self._room:
            self._running.cancel()
        self._room = None

    async def _run(self) -> None:
        # The child and its parent have half of the service's cores each.
        cores, processes = os.sched_getaffinity(0) | os.sched_getaffinity(os.getppid()), list[Process]()
        try:
            for _ in range(min(len(cores), MOST)):
                command = (sys.executable, "-P", "-c", _MAIN)
                processes.append(
                    await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=LONGEST_LINE)
                )
            if all([await _ask(each, pickle.dumps((self._settings, cores))) for each in processes]):
                self._idle, self._room, self._was_used = list(processes), asyncio.Semaphore(len(processes)), True
            while self._was_used:
                self._was_used = False
                await asyncio.sleep(IDLE_SECONDS)
        except OSError as error:
            log.warning("render_pool_not_started", exc_info=error)
        finally:
            self._running = self._room = None
            for process in processes:
                with suppress(ProcessLookupError):
                    process.kill()


async def _ask(process: Process, question: bytes) -> bytes:
    assert process.stdin
    assert process.stdout
    process.stdin.write(question)
    return await process.stdout.readline()


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    questions, answers = sys.stdin.buffer, sys.stdout.buffer
    settings, cores = pickle.load(questions)
    with suppress(OSError):  # A sandbox may forbid these.
        os.sched_setaffinity(0, cores)
        os.nice(5)  # Login codes are accepted and sent by processes that share these cores.
    templates: dict[int, Template] = {}  # What is compiled belongs to the first copy of each.
    answer: Answer | None = None
    with suppress(BrokenPipeError):
        while True:
            answers.write(msgspec.json.encode(answer) + b"\n")  # The first says that it is ready.
            answers.flush()
            if not (question := questions.readline()):
                return
            brief, template, link = _decode_job(question)
            templates = templates if len(templates) < MAX_CACHED else {}
            templates.setdefault(template.id, template)
            answer, began = None, thread_time()
            with suppress(Exception):
                answer = compose(settings, brief, templates, link).content, thread_time() - began
