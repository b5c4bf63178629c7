"""What a scenario is given: its options, a service on demand, and somewhere to report."""

import itertools
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import aiohttp

from bench.harness.figures import Figure, percentile
from bench.harness.load import Throughput
from bench.harness.nginx import ACCEPT, Nginx, running_nginx
from bench.harness.processes import Failure
from bench.harness.service import KINDS, SECRET, TEMPLATES, USERS, Tidings
from tests.support.kafka import KafkaBroker
from tests.support.postgres import PostgresServer
from tidings.drill.site import open_site, throwaway_database

Settings = Mapping[str, Any]  # tidings.toml as nested dicts.

_serial = itertools.count()


@dataclass(kw_only=True)
class Bench:
    scenario: str
    scratch: Path  # Removed after the run.
    store: str
    keep: Path | None
    listmonk: Path | None
    rounds: int
    chosen_size: int | None
    chosen_seconds: float | None
    only: list[str] | None
    figures: list[Figure] = field(default_factory=list)

    def size(self, default: int) -> int:
        return self.chosen_size or default

    def seconds(self, default: float) -> float:
        return self.chosen_seconds or default

    def cases(self, names: Sequence[str]) -> list[str]:
        if unknown := set(self.only or ()) - set(names):
            raise Failure(f"--only cannot hold {', '.join(unknown)}. Choose from {', '.join(names)}.")
        return self.only or list(names)

    def directory(self, name: str) -> Path:
        """A path in the scratch directory that nothing else uses."""
        return self.scratch / f"{name}-{next(_serial)}"

    def report(
        self, name: str, value: float, unit: str = "", *, at_least: float | None = None, at_most: float | None = None
    ) -> None:
        self.figures.append(Figure(self.scenario, name, value, unit, at_least, at_most))
        print(self.figures[-1], flush=True)

    def report_throughput(
        self, name: str, result: Throughput, *, rate: float | None = None, cpu: float | None = None
    ) -> None:
        self.report(f"{name}: notifications a second", result.rate, at_least=rate)
        self.report(f"{name}: CPU for each", result.cpu, "µs", at_most=cpu)
        if result.store_cpu:
            self.report(f"{name}: CPU for each in the servers", result.store_cpu, "µs")
        self.report(f"{name}: CPU for each in nginx and the load", result.harness_cpu, "µs")

    def report_rounds(self, name: str, rates: Sequence[float]) -> float:
        """Returns the median."""
        middle = median(rates)
        self.report(f"{name}: a second, median of {len(rates)}", middle)
        self.report(f"{name}: spread, highest less lowest", (max(rates) - min(rates)) / middle * 100, "%")
        return middle

    def report_latencies(
        self, name: str, milliseconds: Sequence[float], *, p50: float | None = None, p99: float | None = None
    ) -> None:
        self.report(f"{name}: p50 of {len(milliseconds):,}", percentile(milliseconds, 50), "ms", at_most=p50)
        self.report(f"{name}: p99", percentile(milliseconds, 99), "ms", at_most=p99)

    @asynccontextmanager
    async def service(
        self,
        settings: Settings | Callable[[Nginx], Settings] | None = None,
        *,
        users: int = USERS,
        rules: str = ACCEPT,
        store: str | None = None,
        directory: Path | None = None,
        fresh: bool = False,
        arguments: Sequence[str] = (),
    ) -> AsyncIterator[Tidings]:
        """nginx and a `tidings serve` that sends email to it as provider `main`, with users and templates.

        `settings` are merged over that. The store is new, unless `directory` or --keep holds one from before.
        `fresh` ignores --keep, for a scenario that would leave work behind in the store.
        """
        async with AsyncExitStack() as stack:
            nginx = await stack.enter_async_context(running_nginx(self.directory("nginx"), rules))
            store_url, store_pids = await _open_store(stack, store or self.store)
            base = _defaults(nginx, store_url)
            if (store or self.store) == "kafka":
                broker = stack.enter_context(KafkaBroker())
                base, store_pids = {**base, "queue": {"url": broker.url}}, [*store_pids, broker.pid]
            extra = settings(nginx) if callable(settings) else settings or {}
            home = directory or (None if fresh else self.keep) or self.directory("site")
            site = await stack.enter_async_context(open_site(home, _merged(base, extra)))
            node = await site.add_node(*arguments)
            session = aiohttp.ClientSession(
                node.url,
                headers={"authorization": f"Bearer {site.key}"},
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=3600),
            )
            tidings = Tidings(site, store_url, nginx, await stack.enter_async_context(session))
            tidings.store_pids = store_pids
            for name, template in TEMPLATES.items():
                await tidings.call("PUT", f"/v1/templates/{name}", template)
            await tidings.add_users(users)
            try:
                yield tidings
            except Exception:
                print(f"The service's log ends:\n{node.last_words()}")
                raise
            await session.close()
            for each in site.nodes:
                await each.stop()


async def _open_store(stack: AsyncExitStack, store: str) -> tuple[str, list[int]]:
    if store == "sqlite":
        return "sqlite:///tidings.db", []
    if store.startswith("sqlite:"):
        return store, []
    if store not in ("postgres", "kafka"):
        return await stack.enter_async_context(throwaway_database(store)), []
    server = stack.enter_context(PostgresServer(durable=True))
    return server.create_database(), [server.pid]


def _defaults(nginx: Nginx, store_url: str) -> Settings:
    return {
        "store": {"url": store_url},
        "channels": {"email": {"providers": ["main"]}},
        "providers": {"main": {"type": "http", "url": nginx.url, "secret": SECRET}},
        "kinds": KINDS,
    }


def _merged(base: Settings, extra: Settings) -> Settings:
    both = {name: _merged(base[name], each) for name, each in extra.items() if isinstance(base.get(name), Mapping)}
    return {**base, **extra, **both}
