"""A child process that makes the calls, so that they and the store's writer each have a core.

In one process the writer spent two fifths of its time waiting for the GIL. The child holds no state:
it leaves when its parent does, and if it dies first, the parent makes the calls itself.
"""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import count
from typing import Any, cast

import msgspec
import structlog
import uvloop

from tidings.config import ConfigError, Settings
from tidings.config.settings import INBOX
from tidings.model.messages import Outcome
from tidings.model.time import Clock
from tidings.pipeline.calling import Call, Caller, Ended, LocalCaller
from tidings.pipeline.core import Core
from tidings.pipeline.routes import build_providers

log = structlog.get_logger()

_STAY_HERE = ("capture", INBOX)  # Types of provider that call nobody.
_LOST = Outcome("unsure", "the process that was making the call stopped")

_encode = msgspec.json.Encoder().encode


@contextmanager
def forked(settings: Settings) -> Iterator[socket.socket | None]:
    """Our end of a line to a new child, where one would help. Enter it before any thread or event loop starts."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        yield None
        return
    ours, theirs = socket.socketpair()
    gc.freeze()  # Or the collector would touch, and so copy, every page that the two share.
    if (pid := os.fork()) == 0:
        ours.close()
        _live_as_child(settings, theirs)
    theirs.close()
    try:
        with ours:
            yield ours
    finally:
        os.waitpid(pid, 0)


@asynccontextmanager
async def calling_through(line: socket.socket, core: Core) -> AsyncIterator[Caller]:
    sidecar = _Sidecar(core)
    await asyncio.get_running_loop().create_unix_connection(lambda: sidecar.pipe, sock=line)
    try:
        yield sidecar
    finally:
        sidecar.pipe.close()


class _Sidecar:
    """The parent's side."""

    def __init__(self, core: Core) -> None:
        self.pipe = _Pipe(tuple[int, Outcome | None], self._answered, self._lost)
        self._clock, self._local = core.clock, LocalCaller(core.providers, core.clock)
        self._away = {name for name, each in core.providers.items() if each.context.settings.type not in _STAY_HERE}
        self._serials = count()
        self._waiting: dict[int, Ended] = {}

    def start(self, call: Call, ended: Ended) -> None:
        if call.provider not in self._away:
            self._local.start(call, ended)
            return
        call.start_by -= self._clock.ahead  # The child goes by this machine's clock.
        self.pipe.send(serial := next(self._serials), call)
        self._waiting[serial] = ended

    def _answered(self, serial: int, outcome: Outcome | None) -> None:
        self._waiting.pop(serial)(outcome)

    def _lost(self) -> None:
        log.error("sidecar_stopped", calls=len(self._waiting))
        self._away.clear()
        while self._waiting:
            self._waiting.popitem()[1](_LOST)


def _live_as_child(settings: Settings, line: socket.socket) -> None:
    # A terminal or a supervisor signals both of us. The parent hangs up once the calls in flight have ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    try:
        uvloop.run(_make_calls(settings, line))
    except ConfigError:
        pass  # The parent finds the same fault, and says so.
    except BaseException as error:
        log.critical("crashed", exc_info=error)
    finally:
        os._exit(0)


async def _make_calls(settings: Settings, line: socket.socket) -> None:
    clock, hung_up = Clock(), asyncio.Event()
    providers = build_providers(settings, clock)
    caller = LocalCaller(providers, clock)
    pipe: _Pipe = _Pipe(
        tuple[int, Call], lambda serial, call: caller.start(call, partial(pipe.send, serial)), hung_up.set
    )
    await asyncio.get_running_loop().create_unix_connection(lambda: pipe, sock=line)
    await hung_up.wait()
    for provider in providers.values():
        await provider.close()


class _Pipe(asyncio.Protocol):
    """Numbered values as lines of JSON. All that one turn of the event loop sends goes in one write."""

    def __init__(self, shape: Any, received: Callable[[int, Any], None], lost: Callable[[], None]) -> None:
        self._decode = msgspec.json.Decoder(shape).decode_lines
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
        for serial, value in self._decode(lines):
            self._received(serial, value)

    def _flush(self) -> None:
        lines, self._outgoing = self._outgoing, []
        if not self._transport.is_closing():
            self._transport.write(b"\n".join([*lines, b""]))
