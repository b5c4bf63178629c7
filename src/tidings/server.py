"""Runs the service behind its HTTP port."""

import asyncio
import gc
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, contextmanager, nullcontext, suppress

import structlog
import uvicorn
import uvloop
from starlette.applications import Starlette

from tidings import console, descriptors
from tidings.api.app import create_app
from tidings.api.http.access import SEND, Gate, check_access
from tidings.api.http.shortcut import Shortcut
from tidings.config import ConfigError, Settings
from tidings.logs import configure_logs
from tidings.model.problems import Problem
from tidings.model.time import Clock
from tidings.pipeline.send import launching
from tidings.pipeline.send.child import COLLECTOR
from tidings.pipeline.send.sidecar import ChildPlan
from tidings.service import Duties, Load, Service, running
from tidings.store import sqlite_path

log = structlog.get_logger()

GRACE_SECONDS = 10  # For requests under way when a stop is asked for.


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the caller's business, since there is more to stop than the port."""
        yield


@asynccontextmanager
async def serving(
    settings: Settings, clock: Clock, duties: Duties, child: ChildPlan | None = None, load: Load | None = None
) -> AsyncIterator[Service]:
    """Requests are answered from the moment this is entered. A port of 0 is replaced by the one chosen."""
    with closing(_listen(settings)) as listener:
        settings.server.port = listener.getsockname()[1]
        async with running(settings, clock, duties, child, load) as service:
            app = create_app(service, console.pages(service))
            server = _Server(_config(app))
            async with _taking_mail(service, app.state.gate):
                task = asyncio.create_task(server.serve([listener]))
                try:
                    yield service
                finally:
                    service.wind_down()
                    server.should_exit = True
                    await task


def _taking_mail(service: Service, gate: Gate) -> AbstractAsyncContextManager[None]:
    settings = service.runtime.settings
    if not settings.smtp_intake or "api" not in service.duties.roles:
        return nullcontext()
    from tidings.features.smtp_intake.listening import listening  # Few use it, and its library is slow to load.

    async def check_key(key: str) -> None:
        check_access(await gate.key(key), SEND)

    return listening(settings, service.intake, check_key)


def serve_until_stopped(
    settings: Settings,
    duties: Duties,
    on_start: Callable[[Service], Awaitable[None]] | None = None,
    clock: Clock | None = None,
    load: Load | None = None,
) -> None:
    """Run as the main thing in this process, until SIGTERM or SIGINT. Given `load`, SIGHUP reloads."""

    async def run() -> None:
        stop, hung_up = asyncio.Event(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        if load:
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
        async with serving(settings, clock or Clock(), duties, child, load) as service:
            _relax_collector()
            log.info("serving", host=settings.server.host, port=settings.server.port, roles=list(duties.roles))
            if on_start:
                await on_start(service)
            reloading = asyncio.create_task(_reload_on(hung_up, service))
            await stop.wait()
            reloading.cancel()
            log.info("stopping")

    configure_logs()
    descriptors.raise_limit()
    # On PostgreSQL a machine may run many nodes, which must not all choose the same cores.
    child = ChildPlan(launching.spawn, own_cores=sqlite_path(settings) is not None) if launching.helps() else None
    uvloop.run(run())


async def _reload_on(hung_up: asyncio.Event, service: Service) -> None:
    """Signals that come during a reload, or during start-up, bring one more."""
    while await hung_up.wait():
        hung_up.clear()
        try:
            with suppress(Problem):  # The log has it.
                await service.reloader.reload()
        except Exception as error:
            log.error("reload_failed", exc_info=error)


def _relax_collector() -> None:
    gc.collect()
    gc.freeze()
    gc.set_threshold(*COLLECTOR)


def _config(app: Starlette) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=Shortcut,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # URLs hold addresses and unsubscribe tokens.
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than load balancers keep a connection, so they never reuse a closed one.
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.server.host, settings.server.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port.") from None
    # A reply's head and body are written apart, and the body would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
