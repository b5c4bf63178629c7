"""A child process that makes the calls, so that they and the store's writer each have a core.

In one process they compete for the GIL, and this sends about a fifth more. The child holds no state:
it leaves when its parent does, and if it dies or hangs, the parent makes the calls itself.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple, cast

import msgspec
import structlog
import uvloop
from msgspec import Raw

from tidings.config import ConfigError, Settings
from tidings.config.settings import INBOX
from tidings.model.messages import Outcome
from tidings.model.time import Clock
from tidings.pipeline.core import Core
from tidings.pipeline.sending.calling import Call, Caller, Ended, LocalCaller, failed
from tidings.pipeline.sending.routes import build_providers

log = structlog.get_logger()

PATIENCE = 10  # Seconds without a sign of life, or to leave in.

_PULSE = 0  # The serial of "are you there?", and of its answer.
_STAY_HERE = ("capture", INBOX)  # Types of provider that call nobody.
_LOST = Outcome("unsure", "the process that was making the call stopped")

_encode = msgspec.json.Encoder().encode
_decode_lines = msgspec.json.Decoder(tuple[int, Raw]).decode_lines  # Raw, so that one bad value fails alone.
_decode_call = msgspec.json.Decoder(Call).decode
_decode_outcome = msgspec.json.Decoder(Outcome | None, strict=False).decode


class Child(NamedTuple):
    pid: int
    line: socket.socket


@contextmanager
def forked(settings: Settings) -> Iterator[Child | None]:
    """A new child, where one would help. Enter it before any thread or event loop starts."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        yield None
        return
    ours, theirs = socket.socketpair()
    gc.freeze()  # Or the collector would touch, and so copy, every page that the two share.
    child = multiprocessing.get_context("fork").Process(target=_live_as_child, args=(settings, theirs, ours))
    child.start()
    theirs.close()
    try:
        with ours:
            yield Child(child.pid or 0, ours)
    finally:
        child.join(PATIENCE)
        child.kill()
        child.join()


@asynccontextmanager
async def calling_through(child: Child, core: Core) -> AsyncIterator[Caller]:
    sidecar = _Sidecar(core)
    await asyncio.get_running_loop().create_unix_connection(lambda: sidecar.pipe, sock=child.line)
    watch = asyncio.create_task(sidecar.watch(child.pid))
    try:
        yield sidecar
    finally:
        watch.cancel()
        sidecar.pipe.close()


class _Sidecar:
    """The parent's side."""

    def __init__(self, core: Core) -> None:
        self.pipe = _Pipe(self._answered, self._lost)
        self._clock, self._local = core.clock, LocalCaller(core.providers, core.clock)
        self._away = {name for name, each in core.providers.items() if each.context.settings.type not in _STAY_HERE}
        self._serials = count(_PULSE + 1)
        self._waiting: dict[int, Ended] = {}
        self._silent_seconds = 0

    def start(self, call: Call, ended: Ended) -> None:
        if call.provider not in self._away:
            self._local.start(call, ended)
            return
        call.start_by -= self._clock.ahead  # The child goes by this machine's clock.
        self.pipe.send(serial := next(self._serials), call)
        self._waiting[serial] = ended

    async def watch(self, pid: int) -> None:
        """It counts seconds rather than read a clock, so that a freeze of both is not held against the child."""
        while self._away:
            if self._silent_seconds >= PATIENCE:
                os.kill(pid, signal.SIGKILL)  # Its timeouts have stopped with it, so its calls would never end.
                return
            self._silent_seconds += 1
            self.pipe.send(_PULSE, None)
            await asyncio.sleep(1)

    def _answered(self, serial: int, answer: Raw) -> None:
        self._silent_seconds = 0
        if serial == _PULSE:
            return
        try:
            outcome = _decode_outcome(answer)
        except msgspec.ValidationError as error:
            outcome = failed(None, error)
        self._waiting.pop(serial)(outcome)

    def _lost(self) -> None:
        log.error("sidecar_stopped", calls=len(self._waiting))
        self._away.clear()
        while self._waiting:
            self._waiting.popitem()[1](_LOST)


def _live_as_child(settings: Settings, line: socket.socket, parents_end: socket.socket) -> None:
    parents_end.close()
    # A terminal or a supervisor signals both of us. The parent hangs up once the calls in flight have ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    try:
        uvloop.run(_make_calls(settings, line))
    except ConfigError:
        pass  # The parent finds the same fault, and says so.
    except BaseException as error:
        log.critical("crashed", exc_info=error)


async def _make_calls(settings: Settings, line: socket.socket) -> None:
    clock, hung_up = Clock(), asyncio.Event()
    providers = build_providers(settings, clock)
    caller = LocalCaller(providers, clock)

    def asked(serial: int, call: Raw) -> None:
        if serial == _PULSE:
            answer(serial, None)
            return
        try:
            caller.start(_decode_call(call), partial(answer, serial))
        except msgspec.ValidationError as error:
            answer(serial, failed(None, error))

    def answer(serial: int, outcome: Outcome | None) -> None:
        try:
            pipe.send(serial, outcome)
        except (TypeError, ValueError) as error:  # An adapter's outcome may hold anything.
            pipe.send(serial, failed(None, error))

    pipe = _Pipe(asked, hung_up.set)
    await asyncio.get_running_loop().create_unix_connection(lambda: pipe, sock=line)
    await hung_up.wait()
    for provider in providers.values():
        await provider.close()


class _Pipe(asyncio.Protocol):
    """Numbered values as lines of JSON. All that one turn of the event loop sends goes in one write."""

    def __init__(self, received: Callable[[int, Raw], None], lost: Callable[[], None]) -> None:
        self._received, self._lost = received, lost
        self._incoming = bytearray()
        self._outgoing: list[bytes] = []

    def send(self, serial: int, value: object) -> None:
        self._outgoing.append(_encode((serial, value)))
        if len(self._outgoing) == 1:
            asyncio.get_running_loop().call_soon(self._flush)

    def close(self) -> None:
        self._lost = lambda: None
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._lost()

    def data_received(self, data: bytes) -> None:
        whole, end, rest = data.rpartition(b"\n")
        if not end:
            self._incoming += data
            return
        lines, self._incoming = self._incoming + whole, bytearray(rest)
        for serial, value in _decode_lines(lines):
            self._received(serial, value)

    def _flush(self) -> None:
        lines, self._outgoing = self._outgoing, []
        if not self._transport.is_closing():
            self._transport.write(b"\n".join([*lines, b""]))
