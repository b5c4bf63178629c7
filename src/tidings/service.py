"""Builds the parts from the settings, starts them, and stops them in order."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Literal, get_args

from tidings.config import Settings
from tidings.lanes import Stage, build_lanes, check_kafka
from tidings.model.ids import CAMPAIGNS
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Clock
from tidings.pipeline import campaigns, kinds
from tidings.pipeline.accepting.intake import Intake
from tidings.pipeline.accepting.spooling import SpoolingIntake, with_spool
from tidings.pipeline.campaigns.origin import CampaignOrigin
from tidings.pipeline.commits import CommitScheduler
from tidings.pipeline.core import Core
from tidings.pipeline.keyring import Keyring
from tidings.pipeline.loop import Loop
from tidings.pipeline.operating import upkeep
from tidings.pipeline.operating.clock import ClockWatch
from tidings.pipeline.operating.lanes import LaneWatch
from tidings.pipeline.operating.operators import ConsoleSweeper
from tidings.pipeline.origins import Origins
from tidings.pipeline.recipients.inbox import InboxWatch
from tidings.pipeline.recording.meter import Meter
from tidings.pipeline.recording.tracing import open_tracer
from tidings.pipeline.recording.webhooks import WebhookSender, check_webhooks
from tidings.pipeline.routing.leftovers import route_leftovers
from tidings.pipeline.routing.scheduler import Scheduler
from tidings.pipeline.sending.calls import Caller
from tidings.pipeline.sending.receipts import Receipts
from tidings.pipeline.sending.recovery import Reaper
from tidings.pipeline.sending.routes import build_providers, find_routes
from tidings.pipeline.sending.sidecar import ChildPlan, calling_through
from tidings.pipeline.sending.worker import Worker
from tidings.pipeline.writing.catalog import Catalog
from tidings.pipeline.writing.files import Files, TemplateWatch, load_files, read_files
from tidings.store import open_database

Role = Literal["api", "router", "scheduler", "worker"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True, slots=True, kw_only=True)
class Duties:
    """What one process takes on. `channels` and `priorities` narrow its worker."""

    roles: Collection[Role] = ROLES
    channels: Collection[str] | None = None
    priorities: Collection[Priority] = PRIORITIES
    paused: bool = False  # Pause every lane first, for all nodes, until an operator resumes it.


class Service:
    def __init__(self, core: Core, duties: Duties, caller: Caller | None = None) -> None:
        self.core, self.duties = core, duties
        commits = CommitScheduler(core.db)
        self.intake = (SpoolingIntake if core.spool else Intake)(core, commits)
        self.receipts = Receipts(core)
        self.inbox_watch = InboxWatch(core)
        self.stopping = asyncio.Event()
        self.worker = None
        if "worker" in duties.roles:
            self.worker = Worker(core, commits, duties.channels or core.settings.channels, duties.priorities, caller)
        self.loops = self._loops()
        self.stages: list[Stage] = list(self.loops)  # Kafka's readers and publishers are added once they run.
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._tasks = [asyncio.create_task(loop.run(), name=type(loop).__name__) for loop in self.loops]

    def wind_down(self) -> None:
        """Start nothing new, while the requests and calls under way finish."""
        self.stopping.set()
        for loop in self.loops:
            loop.stop()

    async def stop(self) -> None:
        self.wind_down()
        await asyncio.gather(*self._tasks)

    def stopped_stages(self) -> list[str]:
        return [] if self.stopping.is_set() else [task.get_name() for task in self._tasks if task.done()]

    def _loops(self) -> list[Loop]:
        core, roles = self.core, self.duties.roles
        loops = upkeep.loops(core, prunes="scheduler" in roles)
        if "api" in roles:
            loops += [self.inbox_watch, TemplateWatch(core)]
        if isinstance(self.intake, SpoolingIntake):
            loops += self.intake.loops
        if "router" in roles:
            loops += campaigns.loops(core)  # A request is routed by the node that accepts it.
        if "scheduler" in roles:
            loops += [Scheduler(core, priority) for priority in PRIORITIES]
            loops += [Reaper(core, self.worker.holds if self.worker else set), LaneWatch(core), ConsoleSweeper(core)]
            loops.append(ClockWatch(core))
        if self.worker:
            loops += [self.worker, *(WebhookSender(core, name) for name in core.settings.webhooks)]
        return loops


def check(settings: Settings) -> Files:
    """Everything about the settings and the template files that can be known without the store."""
    build_providers(settings, Clock())
    check_webhooks(settings)
    check_kafka(settings)
    return read_files(settings)


@asynccontextmanager
async def open_core(settings: Settings, clock: Clock) -> AsyncIterator[Core]:
    """The store and the providers, with nothing running."""
    providers = build_providers(settings, clock)
    routes = find_routes(settings, providers)
    async with AsyncExitStack() as stack:
        for provider in providers.values():
            stack.push_async_callback(provider.close)
        db = await open_database(settings, clock)
        stack.push_async_callback(db.close)
        if tracer := open_tracer():
            stack.push_async_callback(asyncio.to_thread, tracer.close)
        yield Core(
            settings=settings,
            clock=clock,
            db=db,
            keyring=await db.read(Keyring.load),
            catalog=Catalog(),
            providers=providers,
            routes=routes,
            lanes=build_lanes(settings, routes),
            meter=Meter(tracer),
            origins=Origins({CAMPAIGNS: CampaignOrigin()}),
        )


@asynccontextmanager
async def running(
    settings: Settings, clock: Clock, duties: Duties, child: ChildPlan | None = None
) -> AsyncIterator[Service]:
    files = check(settings)
    async with open_core(settings, clock) as core, AsyncExitStack() as stack:
        if "api" in duties.roles:  # The other roles work from the versions that were pinned on acceptance.
            await kinds.introduce(core.db, settings)
            await load_files(core, files)
        if duties.paused:
            await core.db.write(lambda tx: upkeep.pause_lanes(tx, settings.channels))
        await route_leftovers(core)
        if "api" in duties.roles:
            core = await stack.enter_async_context(with_spool(core))
        caller = None
        if child and "worker" in duties.roles:
            caller = await stack.enter_async_context(calling_through(child, core))
        service = Service(core, duties, caller)
        served, wake = (service.worker.lanes, service.worker.wake) if service.worker else ([], asyncio.Event())
        service.stages += await stack.enter_async_context(core.lanes.running(served, wake))
        if "api" in duties.roles and settings.requests.url:
            from tidings.lanes.requests import reading_requests  # Only with the extra.

            reading = reading_requests(settings.requests, service.intake.submit, service.intake.bodies.holding)
            service.stages += await stack.enter_async_context(reading)
        service.start()
        try:
            yield service
        finally:
            await service.stop()
