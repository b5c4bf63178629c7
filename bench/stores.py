"""The three sizes on the same cores; then one worker node against three, at 200 ms a call."""

import time
from statistics import median

from bench.harness import Bench, Throughput, hold_back, measure_batches
from bench.harness.nginx import slow


async def run(bench: Bench) -> None:
    postgres = "postgres" if bench.store.startswith("sqlite") else bench.store
    cases = bench.cases(["rate", "nodes"])
    if "rate" in cases:
        await _compare(bench, {"SQLite": "sqlite", "PostgreSQL": postgres, "PostgreSQL and Kafka": "kafka"})
    if "nodes" in cases:
        one, three = [await _sending_rate(bench, postgres, nodes) for nodes in (1, 3)]
        bench.report("three worker nodes over one", three / one, at_least=2.7)


async def _compare(bench: Bench, stores: dict[str, str]) -> None:
    results: dict[str, list[Throughput]] = {name: [] for name in stores}
    for _ in range(bench.rounds):
        for name, store in stores.items():
            async with bench.service(store=store, fresh=True) as tidings:
                results[name].append(await measure_batches(tidings, bench.size(100_000)))
    rates = []
    for name, rounds in results.items():
        rates.append(bench.report_rounds(name, [each.rate for each in rounds]))
        bench.report(f"{name}: CPU for each", median(each.cpu for each in rounds), "µs")
        if in_database := median(each.store_cpu for each in rounds):
            bench.report(f"{name}: CPU for each in the servers", in_database, "µs")
    bench.report("PostgreSQL over SQLite", rates[1] / rates[0], at_least=0.5)


async def _sending_rate(bench: Bench, store: str, nodes: int) -> float:
    """Of a backlog that is already routed, so that the workers are all that is measured."""
    count = bench.size(100_000) // 8 * nodes
    roles = ["--roles=api,router,scheduler"]
    async with bench.service(store=store, rules=slow(0.2), arguments=roles, fresh=True) as tidings:
        for _ in range(nodes):
            await tidings.site.add_node("--roles=worker")
        accepted = await hold_back(tidings, "email/default", count)
        began = time.time()
        await tidings.call("POST", "/v1/lanes/email/default/resume")
        rate = count / (await tidings.nginx.wait_for(count) - began)
        tidings.nginx.check_once(accepted)
    bench.report(f"worker nodes, {nodes}: notifications a second", rate)
    return rate
