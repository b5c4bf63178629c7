"""Ten minutes flat out on a SQLite store of ten million rows that is being pruned, against an empty one."""

import asyncio
import os
import shutil
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.fill import ask, fill, stored
from bench.harness import Bench, Tidings, flood, for_seconds, login_codes, measure, measure_batches

LEAD = 100_000


class Sample(NamedTuple):
    resident_mb: float
    log_mb: float


async def run(bench: Bench) -> None:
    count, seconds, directory = bench.size(10_000_000), bench.seconds(600), bench.directory("full")
    file = await fill(bench, bench.keep or directory, count)
    if bench.keep:  # Pruning would spoil it for the next run.
        directory.mkdir()
        file = Path(shutil.copy(file, directory))
    os.sync()  # Or the system would still be writing it out during the runs.
    empty_rates = [await _empty_rate(bench, count) for _ in range(bench.rounds)]

    # The oldest row is about to expire, and the rest follow as fast as they once came.
    retention = round(time.time() - ask(file, "SELECT created_at FROM notifications ORDER BY id LIMIT 1") / 1000)
    expiring_before = round((time.time() + seconds - retention) * 1000)
    expiring = stored(file, expiring_before)
    async with bench.service({"store": {"retention": f"{retention}s"}}, store="sqlite", directory=directory) as tidings:
        samples: list[Sample] = []
        sampler = asyncio.create_task(_sample(tidings, file, samples, every=min(1, seconds / 20)))
        bodies = for_seconds(seconds)
        result = await measure(tidings, lambda: flood(tidings, bodies, lead=LEAD))
        sampler.cancel()
        peak, pruned = tidings.peak_mb(), 1 - stored(file, expiring_before) / expiring
        tidings.nginx.forget()
        async with login_codes(tidings) as codes:
            await flood(tidings, for_seconds(seconds / 3), lead=LEAD)
        bench.report_latencies("codes beside a flood and pruning", await codes.latencies(), p99=250)

    empty_rates += [await _empty_rate(bench, count) for _ in range(bench.rounds)]  # A shared machine's speed drifts.
    empty = bench.report_rounds("empty store, before and after", empty_rates)
    bench.report_throughput("full store", result)
    bench.report("full over empty", result.rate / empty, at_least=0.8)
    bench.report("pruned, of what expired", pruned * 100, "%", at_least=80)
    bench.report("notifications stored at the end", stored(file))
    bench.report("peak memory", peak, "MB", at_most=400)
    fifth = len(samples) // 5
    for name, part in (("second", samples[fifth : 2 * fifth]), ("last", samples[-fifth:])):
        bench.report(f"{name} fifth of the run: memory", median(each.resident_mb for each in part), "MB")
        bench.report(f"{name} fifth of the run: largest write-ahead log", max(each.log_mb for each in part), "MB")
    bench.report("largest write-ahead log", max(each.log_mb for each in samples), "MB")


async def _empty_rate(bench: Bench, count: int) -> float:
    async with bench.service(store="sqlite", fresh=True) as tidings:
        return (await measure_batches(tidings, min(count, 200_000))).rate


async def _sample(tidings: Tidings, file: Path, samples: list[Sample], every: float) -> None:
    while True:
        samples.append(Sample(tidings.resident_mb(), Path(f"{file}-wal").stat().st_size / 10**6))
        await asyncio.sleep(every)
