"""Login codes behind a million bulk, with a provider limited to 2,000 a second; then with bulk calls hanging."""

import asyncio
import time

from bench.harness import Bench, Failure, Tidings, hold_back, login_codes
from bench.harness.nginx import slow
from tidings.drill.audit import largest_burst

RATE = 2000
HANG_SECONDS = 25  # Through two of the provider's timeouts.


async def run(bench: Bench) -> None:
    count, switch = bench.size(1_000_000), bench.directory("hang")
    # nginx cannot look into a body before it answers, but only a code's is under 400 bytes.
    spared = f'if (!-f {switch}) {{ return 204; }} if ($content_length ~ "^[1-3]..$") {{ return 204; }}'
    settings = {"providers": {"main": {"rate": f"{RATE}/s"}}}
    async with bench.service(settings, rules=slow(60, unless=spared), fresh=True) as tidings:
        await hold_back(tidings, "email/bulk", count, template="offer")
        await _limited(bench, tidings, seconds=min(bench.seconds(60), count / RATE / 2))

        switch.touch()
        async with login_codes(tidings) as codes:
            await asyncio.sleep(HANG_SECONDS)
        if not await tidings.has_any("delivery_status=uncertain"):
            raise Failure("No bulk call hung.")
        latencies = await codes.latencies()
        bench.report_latencies("bulk hanging", latencies, p99=5000)
        bench.report("bulk hanging: slowest code", max(latencies), "ms", at_most=5000)
        bench.report("peak memory", tidings.peak_mb(), "MB", at_most=300)


async def _limited(bench: Bench, tidings: Tidings, seconds: float) -> None:
    await tidings.call("POST", "/v1/lanes/email/bulk/resume")
    began = time.time()
    async with login_codes(tidings) as codes:
        await asyncio.sleep(seconds)
    await tidings.call("POST", "/v1/lanes/email/bulk/pause")  # Reading the log takes time, and the backlog must last.
    bench.report_latencies("behind bulk", await codes.latencies(), p99=250)
    arrivals = list(tidings.nginx.arrivals())
    bulk = sum(at <= began + seconds and each not in codes.asked_at for at, each in arrivals)
    bench.report("bulk a second", bulk / seconds, at_least=0.75 * RATE)
    bench.report("largest burst over the rate", largest_burst([at for at, _ in arrivals], RATE), at_most=RATE)
    tidings.nginx.check_once()
    await tidings.call("POST", "/v1/lanes/email/bulk/resume")
