"""Login codes, 50 a second, while default and bulk batches run flat out."""

from itertools import chain

from bench.harness import Bench, flood, for_seconds, idle_latencies, login_codes


async def run(bench: Bench) -> None:
    seconds = bench.seconds(60)
    async with bench.service() as tidings:
        bench.report_latencies("idle", await idle_latencies(tidings), p50=10)
        tidings.nginx.forget()
        mixed = chain.from_iterable(zip(for_seconds(seconds), for_seconds(seconds, template="offer"), strict=False))
        async with login_codes(tidings) as codes:
            accepted = await flood(tidings, mixed, lead=100_000)
            arrived = tidings.nginx.count()
        await tidings.nginx.wait_for(len(accepted) + len(codes.asked_at))
        tidings.nginx.check_once(chain(accepted, codes.asked_at))
        bench.report("notifications a second meanwhile", arrived / seconds)
        bench.report_latencies("flat out", await codes.latencies(), p99=250)
