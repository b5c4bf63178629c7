"""A provider that takes 200 ms a call."""

from bench.harness import Bench, measure_batches
from bench.harness.nginx import slow
from tidings.config.settings import ProviderSettings
from tidings.rules.limits import unreserved

CALL_SECONDS = 0.2


async def run(bench: Bench) -> None:
    count = bench.size(20_000)
    for concurrency in (ProviderSettings(type="http").concurrency, 2048):
        settings = {"providers": {"main": {"concurrency": concurrency}}}
        async with bench.service(settings, rules=slow(CALL_SECONDS)) as tidings:
            name, result = f"{concurrency:,} slots", await measure_batches(tidings, count)
            bench.report_throughput(name, result)
            most = unreserved(concurrency) / CALL_SECONDS
            bench.report(f"{name}: of the most that they allow", result.rate / most * 100, "%")
