"""Batches of 500 to 30,000 users, flat out; then one message at a time on the idle service."""

from bench.harness import Bench, idle_latencies, measure_batches


async def run(bench: Bench) -> None:
    count = bench.size(200_000)
    async with bench.service() as tidings:
        empty = tidings.stored_bytes()
        bench.report_throughput(f"{count:,}", await measure_batches(tidings, count), rate=12_000, cpu=250)
        bench.report("peak memory", tidings.peak_mb(), "MB", at_most=300)
        bench.report("stored for each delivery", (tidings.stored_bytes() - empty) / count, "bytes", at_most=600)
        bench.report_latencies("idle", await idle_latencies(tidings), p50=10, p99=50)
