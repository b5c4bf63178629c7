"""Applies a changed configuration and changed files to a running node, with no gap.

A reload has three parts:

1. Prepare, beside the running service: read and check the files, store their versions, build the providers and start
   a new child process. Whatever can fail does so here, and then nothing has changed.
2. Switch, between two of the worker's turns and without waiting for anything: the runtime gets its new parts.
3. Finish, in the background: once the calls that began earlier have ended, close the old providers and the old child.

Providers are built again even where their settings are the same, since a file that those name may have changed.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

import structlog

from tidings.config import ConfigError, Settings, changes
from tidings.model.problems import Conflict, Invalid, Problem, Unavailable
from tidings.model.views import Reloaded
from tidings.operations.in_force import record_in_force
from tidings.pipeline.send.calls import Caller
from tidings.pipeline.send.providers import build_providers, close_providers, find_routes
from tidings.pipeline.send.sidecar import ChildPlan, calling_through
from tidings.pipeline.send.worker import Worker
from tidings.providers.capture import Capture
from tidings.runtime import kinds
from tidings.runtime.catalog import Catalog
from tidings.runtime.runtime import Runtime
from tidings.spool.intake import SpoolingIntake
from tidings.store.queries.kinds import wake_unknown
from tidings.templates.files import changed_files

log = structlog.get_logger()

LoadFiles = Callable[[Runtime], Awaitable[None]]  # Puts template and workflow files into its catalog.
Reread = Callable[[], tuple[Settings, LoadFiles]]  # Both checked. It blocks.


class Reloader:
    """It also owns the child process, since each reload brings a new one."""

    def __init__(self, runtime: Runtime, reread: Reread | None, child: ChildPlan | None, *, accepts: bool) -> None:
        self._runtime, self._reread, self._child, self._accepts = runtime, reread, child, accepts
        self._worker: Worker | None = None
        self._spool: SpoolingIntake | None = None
        self._calling = AsyncExitStack()  # Holds the child that is in use.
        self._one_at_a_time = asyncio.Lock()
        self._finishing: set[asyncio.Task[None]] = set()

    async def first_caller(self) -> Caller | None:
        return await self._caller_for(self._runtime, self._calling)

    def attach(self, worker: Worker | None, spool: SpoolingIntake | None) -> None:
        self._worker, self._spool = worker, spool

    async def reload(self) -> Reloaded:
        async with self._one_at_a_time:
            try:
                result = await self._reload()
            except Problem as problem:
                log.error("reload_refused", detail=problem.detail)
                raise type(problem)(f"{problem.detail} Nothing was changed.", code=problem.code) from None
        (log.warning if result.needs_restart else log.info)(
            "reloaded", changed=result.changed, needs_restart=result.needs_restart
        )
        return result

    async def close(self) -> None:
        """Once the workers have stopped."""
        async with self._one_at_a_time:
            self._reread = None
            await asyncio.gather(*self._finishing)
            await self._calling.aclose()
            await close_providers(self._runtime.providers)

    async def _reload(self) -> Reloaded:
        runtime = self._runtime
        if self._reread is None:
            raise Conflict("Only a running `tidings serve` can reload.", code="cannot_reload")
        wanted, load_files = await asyncio.to_thread(self._reread)
        wanted.server.port = wanted.server.port or runtime.settings.server.port
        settings = changes.applicable(runtime.settings, wanted)
        needs_restart = changes.differences(settings, wanted)
        new = await asyncio.to_thread(self._build, settings, needs_restart)
        if self._accepts:
            await kinds.introduce(new.db, settings)
            await load_files(new)
        changed = [*changes.differences(runtime.settings, settings), *changed_files(runtime.catalog, new.catalog)]
        await self._switch(new)
        # As a write to the queue, this also empties SQLite's cache of contexts, which hold the old kinds' rules.
        with suppress(Unavailable):
            await runtime.db.write(wake_unknown)
            if self._accepts:
                await record_in_force(runtime)
        return Reloaded(changed, needs_restart)

    def _build(self, settings: Settings, needs_restart: Sequence[str]) -> Runtime:
        runtime = self._runtime
        try:
            providers = build_providers(settings, runtime.clock)
        except Invalid as problem:  # The file passed as a whole, so it relies on a setting that is not in force.
            raise ConfigError(f"These providers need a restart, for {', '.join(needs_restart)}.") from problem
        for name, old in runtime.providers.items():
            if isinstance(old, Capture) and isinstance(new := providers.get(name), Capture):
                new.messages = old.messages
        routes = find_routes(settings, providers)
        if settings.queue.url and routes.keys() != runtime.routes.keys():
            raise ConfigError("With lanes on Kafka, adding or removing a channel or a push platform needs a restart.")
        return replace(runtime, settings=settings, catalog=Catalog(), providers=providers, routes=routes)

    async def _switch(self, new: Runtime) -> None:
        runtime, worker, spool = self._runtime, self._worker, self._spool
        async with AsyncExitStack() as calling, AsyncExitStack() as locks:
            caller = await self._caller_for(new, calling)
            for each in filter(None, (worker, spool.worker if spool else None)):
                await locks.enter_async_context(each.stepping)
            old_providers, old_calling, self._calling = runtime.providers, self._calling, calling.pop_all()
            runtime.settings, runtime.catalog = new.settings, new.catalog
            runtime.providers, runtime.routes = new.providers, new.routes
            calls = [worker.switch(caller)] if worker else []
            if spool:
                spool.follow_reload()
                calls.append(spool.worker.switch(None))
            old_calling.push_async_callback(close_providers, old_providers)
            self._finishing.add(task := asyncio.create_task(_finish(calls, old_calling)))
            task.add_done_callback(self._finishing.discard)

    async def _caller_for(self, runtime: Runtime, owner: AsyncExitStack) -> Caller | None:
        return await owner.enter_async_context(calling_through(self._child, runtime)) if self._child else None


async def _finish(calls: Sequence[Awaitable[None]], old: AsyncExitStack) -> None:
    async with old:
        await asyncio.gather(*calls)
