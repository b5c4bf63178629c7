"""Builds the parts from the settings, starts them, and stops them in order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from tidings.config import Settings
from tidings.features import campaigns
from tidings.features.campaigns.origin import CampaignOrigin
from tidings.features.schedules.occurrences import Occurrences
from tidings.features.sends import SendDrafter
from tidings.features.smtp_intake.checking import check_smtp_intake
from tidings.features.tenants.own_providers import IdleProviders
from tidings.features.topics.feeder import BroadcastFeeder
from tidings.features.topics.origin import BroadcastOrigin
from tidings.features.workflows import authoring as workflows
from tidings.features.workflows.origin import RunOrigin
from tidings.features.workflows.runner import Runner
from tidings.lanes import Stage, build_lanes, check_kafka
from tidings.model.ids import BROADCASTS, CAMPAIGNS, RUNS
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Clock
from tidings.operations import upkeep
from tidings.operations.clock import ClockWatch
from tidings.operations.in_force import record_in_force
from tidings.operations.lanes import LaneWatch
from tidings.operations.operators import ConsoleSweeper
from tidings.operations.reloading import LoadFiles, Reloader
from tidings.operations.staff import check_sign_in
from tidings.operations.webhook_sender import WebhookSender, check_webhooks
from tidings.pipeline.accept.intake import Intake
from tidings.pipeline.feedback.polling import ReceiptPoller
from tidings.pipeline.feedback.receipts import Receipts
from tidings.pipeline.route.leftovers import route_leftovers
from tidings.pipeline.route.scheduler import Scheduler
from tidings.pipeline.send.calls import Caller
from tidings.pipeline.send.providers import build_providers, close_providers, find_routes
from tidings.pipeline.send.recovery import Reaper
from tidings.pipeline.send.sidecar import ChildPlan
from tidings.pipeline.send.worker import Worker
from tidings.providers.tenants import TenantProviders
from tidings.recipients.inbox import InboxWatch
from tidings.runtime import kinds
from tidings.runtime.catalog import Catalog
from tidings.runtime.commits import CommitScheduler
from tidings.runtime.keyring import Keyring
from tidings.runtime.loop import Loop
from tidings.runtime.meter import Meter
from tidings.runtime.origins import Origins
from tidings.runtime.runtime import Runtime
from tidings.runtime.tracing import open_tracer
from tidings.spool.intake import SpoolingIntake, with_spool
from tidings.store import open_database
from tidings.templates.files import Files, TemplateWatch, load_files, read_files

Role = Literal["api", "router", "scheduler", "worker"]
ROLES: tuple[Role, ...] = get_args(Role)

Load = Callable[[], Settings]  # Reads the configuration again, for a reload.


@dataclass(frozen=True, slots=True, kw_only=True)
class Duties:
    """What one process takes on. `channels` and `priorities` narrow its worker."""

    roles: Collection[Role] = ROLES
    channels: Collection[str] | None = None
    priorities: Collection[Priority] = PRIORITIES
    paused: bool = False  # Pause every lane first, for all nodes, until an operator resumes it.


class Service:
    def __init__(self, runtime: Runtime, duties: Duties, reloader: Reloader, caller: Caller | None) -> None:
        self.runtime, self.duties, self.reloader = runtime, duties, reloader
        self._commits = commits = CommitScheduler(runtime.db)
        self.intake = (SpoolingIntake if runtime.spool else Intake)(runtime, commits, SendDrafter)
        self.receipts = Receipts(runtime)
        self.inbox_watch = InboxWatch(runtime)
        self.stopping = asyncio.Event()
        self.worker = None
        if "worker" in duties.roles:
            self.worker = Worker(runtime, commits, duties.channels or None, duties.priorities, caller)
        reloader.attach(self.worker, self.intake if isinstance(self.intake, SpoolingIntake) else None)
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
        runtime, roles = self.runtime, self.duties.roles
        loops = upkeep.loops(runtime, prunes="scheduler" in roles)
        loops.append(IdleProviders(runtime))
        if "api" in roles:
            loops += [self.inbox_watch, TemplateWatch(runtime), Occurrences(runtime)]
        if isinstance(self.intake, SpoolingIntake):
            loops += self.intake.loops
        if "router" in roles:
            loops += campaigns.loops(runtime)  # A request is routed by the node that accepts it.
            loops += [BroadcastFeeder(runtime, priority) for priority in PRIORITIES]
        if "scheduler" in roles:
            loops += [Scheduler(runtime, self._commits, priority) for priority in PRIORITIES]
            loops += [
                Reaper(runtime, self.worker.holds if self.worker else set),
                LaneWatch(runtime),
                ConsoleSweeper(runtime),
            ]
            loops += [ClockWatch(runtime), *(Runner(runtime, self._commits, priority) for priority in PRIORITIES)]
        if self.worker:
            loops += [self.worker, *(WebhookSender(runtime, name) for name in runtime.settings.webhooks)]
            loops.append(ReceiptPoller(runtime))
        return loops


def check(settings: Settings) -> Files:
    """Everything about the settings and the template files that can be known without the store."""
    build_providers(settings, Clock())
    check_webhooks(settings)
    check_sign_in(settings)
    check_kafka(settings)
    check_smtp_intake(settings)
    workflows.read_files(settings)
    return read_files(settings)


def _read(settings: Settings) -> LoadFiles:
    """Checks everything. The result gives a runtime the files that were read."""
    template_files, workflow_files = check(settings), workflows.read_files(settings)

    async def load(runtime: Runtime) -> None:
        await load_files(runtime, template_files)
        await workflows.load_files(runtime, workflow_files)

    return load


def _reread(load: Load) -> tuple[Settings, LoadFiles]:
    settings = load()
    return settings, _read(settings)


@asynccontextmanager
async def open_runtime(settings: Settings, clock: Clock) -> AsyncIterator[Runtime]:
    """The store and the providers, with nothing running."""
    providers = build_providers(settings, clock)
    routes = find_routes(settings, providers)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(close_providers, providers)
        tenant_providers = TenantProviders(settings, clock)
        stack.push_async_callback(tenant_providers.close_idle, at_once=True)
        db = await open_database(settings, clock)
        stack.push_async_callback(db.close)
        if tracer := open_tracer():
            stack.push_async_callback(asyncio.to_thread, tracer.close)
        yield Runtime(
            settings=settings,
            clock=clock,
            db=db,
            keyring=await db.read(Keyring.load),
            catalog=Catalog(),
            providers=providers,
            routes=routes,
            lanes=build_lanes(settings, routes),
            meter=Meter(tracer),
            origins=Origins({CAMPAIGNS: CampaignOrigin(), RUNS: RunOrigin(), BROADCASTS: BroadcastOrigin()}),
            tenant_providers=tenant_providers,
        )


@asynccontextmanager
async def running(
    settings: Settings, clock: Clock, duties: Duties, child: ChildPlan | None = None, load: Load | None = None
) -> AsyncIterator[Service]:
    give_files = _read(settings)
    async with open_runtime(settings, clock) as runtime, AsyncExitStack() as stack:
        if "api" in duties.roles:  # The other roles work from the versions that were pinned on acceptance.
            await kinds.introduce(runtime.db, settings)
            await give_files(runtime)
            await record_in_force(runtime)
        if duties.paused:
            await runtime.db.write(lambda tx: upkeep.pause_lanes(tx, settings.channels))
        await route_leftovers(runtime)
        if "api" in duties.roles:
            runtime = await stack.enter_async_context(with_spool(runtime))
        reread = partial(_reread, load) if load else None
        reloader = Reloader(runtime, reread, child if "worker" in duties.roles else None, accepts="api" in duties.roles)
        stack.push_async_callback(reloader.close)
        service = Service(runtime, duties, reloader, await reloader.first_caller())
        served, wake = (service.worker.lanes, service.worker.wake) if service.worker else ([], asyncio.Event())
        service.stages += await stack.enter_async_context(runtime.lanes.running(served, wake))
        if "api" in duties.roles and settings.requests.url:
            from tidings.lanes.kafka.requests import reading_requests  # Only with the extra.

            reading = reading_requests(settings.requests, service.intake.submit, service.intake.bodies.holding)
            service.stages += await stack.enter_async_context(reading)
        service.start()
        try:
            yield service
        finally:
            await service.stop()
