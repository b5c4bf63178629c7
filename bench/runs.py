"""A million waiting runs: idle CPU and memory, and login codes beside 100,000 that wake in one second."""

import asyncio
import time

from bench.harness import Batches, Bench, Failure, Tidings, flood, idle_share, login_codes, measure_batches
from bench.harness.load import time_text

STEP = {"name": "mail", "template": "order", "if": "data.order > 0"}


async def run(bench: Bench) -> None:
    count = bench.size(1_000_000)
    burst = max(1, count // 10)
    async with bench.service(fresh=True) as tidings:
        await tidings.call("PUT", "/v1/workflows/later", {"steps": [STEP | {"after": "1d"}]})
        await tidings.call("PUT", "/v1/workflows/at-once", {"steps": [STEP]})
        usual = (await measure_batches(tidings, burst)).rate
        await _start(tidings, burst, "later")  # So that the caches are as full before as after.
        before, began = tidings.resident_mb(), time.time()
        await _start(tidings, count - burst, "later")
        accepting = (count - burst) / (time.time() - began)
        bench.report("runs accepted, a second", accepting)
        bench.report("idle CPU, of one core", await idle_share(tidings, bench.seconds(30)), "%", at_most=2)
        bench.report(f"memory, with {burst:,} waiting", before, "MB")
        bench.report(f"memory, with {count:,} waiting", tidings.resident_mb(), "MB", at_most=1.1 * before)

        tidings.nginx.forget()
        at = round(time.time() + 5 + 1.5 * burst / accepting)
        await _start(tidings, burst, "at-once", send_at=time_text(at))
        if time.time() > at:
            raise Failure("They fell due before they had all been accepted.")
        await asyncio.sleep(at - time.time())
        async with login_codes(tidings) as codes:
            await tidings.nginx.wait_for(burst)
            ended = await tidings.nginx.wait_for(burst + len(codes.asked_at))  # The codes were counted too.
        bench.report_latencies("codes meanwhile", await codes.latencies(), p99=250)
        await tidings.settle()
        tidings.nginx.check_once()
        bench.report("usual rate, a second", usual)
        bench.report(f"{burst:,} woken at once, a second", woken := burst / (ended - at))
        bench.report("over the usual rate", woken / usual, at_least=0.5)


async def _start(tidings: Tidings, count: int, workflow: str, **fields: str) -> None:
    await flood(tidings, Batches(count, template=None, workflow=workflow, **fields))
