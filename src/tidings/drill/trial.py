"""The setting for one fault: a new store, its nodes, a fake provider and a caller."""

import asyncio
import base64
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import msgspec

from tidings.config.settings import ProviderSettings
from tidings.drill.audit import Audit, Crash
from tidings.drill.caller import CHANNELS, KINDS, PATIENCE, Caller
from tidings.drill.provider import Provider, fake_provider
from tidings.drill.site import TIDINGS, Node, SetupError, Site, open_site, throwaway_database, throwaway_topics

CONCURRENCY = ProviderSettings(type="http").concurrency
CLUSTER = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    directory: Path
    size: int
    kills: int
    store: str | None = None  # A PostgreSQL server. Default: SQLite.
    restart_database: str | None = None  # A shell command.
    queue: str | None = None  # Kafka brokers. Default: lanes in the store.
    restart_broker: str | None = None


@dataclass(slots=True)
class Trial:
    site: Site
    provider: Provider
    caller: Caller
    crashes: list[Crash] = field(default_factory=list)

    def crashed(self, processes: int = 1) -> None:
        self.crashes.append(Crash(time.time(), processes))

    async def kill(self, node: Node) -> None:
        await node.kill()
        self.crashed()

    async def add_worker(self) -> Node:
        return await self.site.add_node("--roles=worker")

    async def until(self, holds: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            if time.monotonic() > deadline:
                raise SetupError(f"Waited {PATIENCE} s for {what}.\n{self.site.nodes[-1].last_words()}")
            await asyncio.sleep(0.005)

    async def until_calls(self, count: int) -> None:
        """Until the provider has had this many more."""
        total = len(self.provider.calls) + count
        await self.until(lambda: len(self.provider.calls) >= total, "calls to the provider")

    async def drain(self) -> None:
        """Wait for every message to end. If they stop moving, give up and leave them for the audit to find."""
        calls, began = self.provider.calls, time.time()
        deadline = began + PATIENCE + len(self.caller.messages) / 50
        while await self.caller.anything_queued():
            moved_at = max(began, calls[-1].at if calls else 0)
            if time.time() > min(deadline, moved_at + 75):  # Longer than a breaker's longest pause.
                return
            await asyncio.sleep(0.2)

    async def audit(self) -> Audit:
        await self.drain()
        messages, calls, records = self.caller.messages, self.provider.calls, await self.caller.records()
        evidence: dict[str, Iterable[object]] = {
            "messages": messages,
            "calls": calls,
            "records": records.values(),
            "crashes": self.crashes,
        }
        for name, rows in evidence.items():  # For whoever has to explain a breach.
            self.site.config.with_name(f"{name}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(rows))
        return Audit(messages, calls, records, self.crashes)


@asynccontextmanager
async def open_trial(
    plan: Plan,
    *,
    users: int = 100,
    backup: bool = False,
    workers: bool = True,
    program: Sequence[str] = TIDINGS,
    **provider_settings: object,
) -> AsyncIterator[Trial]:
    """One node on SQLite, three on PostgreSQL. Without `workers`, one node that does all but send."""
    async with AsyncExitStack() as stack:
        provider = await stack.enter_async_context(fake_provider())
        names, secret = ["main", "backup"][: 1 + backup], "whsec_" + base64.b64encode(os.urandom(32)).decode()
        settings: dict[str, object] = {
            "kinds": KINDS,
            "channels": {channel: {"providers": names} for channel in CHANNELS},
            "providers": {
                name: {"type": "http", "url": f"{provider.url}/{name}", "secret": secret} | provider_settings
                for name in names
            },
        }
        if plan.store:
            settings["store"] = {"url": await stack.enter_async_context(throwaway_database(plan.store))}
        if plan.queue:
            prefix = await stack.enter_async_context(throwaway_topics(plan.queue))
            settings["queue"] = {"url": plan.queue, "prefix": prefix}
        site = await stack.enter_async_context(open_site(plan.directory, settings))
        if workers:
            await asyncio.gather(*(site.add_node(program=program) for _ in range(CLUSTER if plan.store else 1)))
        else:
            await site.add_node("--roles=api,router,scheduler")
        headers = {"authorization": f"Bearer {site.key}", "content-type": "application/json"}
        caller = Caller(await stack.enter_async_context(httpx.AsyncClient(headers=headers, trust_env=False)), users)
        caller.nodes = list(site.nodes)
        await caller.prepare()
        yield Trial(site, provider, caller)
