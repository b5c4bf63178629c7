"""A million scheduled for later: idle CPU, how promptly a due one leaves, and 100,000 due in one second."""

import asyncio
import time

from bench.harness import Batches, Bench, Failure, Tidings, flood, idle_share, measure_batches
from bench.harness.load import time_text
from bench.harness.nginx import number
from bench.harness.service import data


async def run(bench: Bench) -> None:
    count = bench.size(1_000_000)
    burst = max(1, count // 10)
    async with bench.service(fresh=True) as tidings:
        usual = (await measure_batches(tidings, burst)).rate
        await _schedule(tidings, count, time.time() + 86_400)
        bench.report("idle CPU, of one core", await idle_share(tidings, bench.seconds(30)), "%", at_most=2)
        bench.report("latest of 20 to leave, after its time", await _lateness(tidings), "ms", at_most=1000)
        drained = await _drain_rate(tidings, burst, lead=5 + 3 * burst / usual)
        bench.report("usual rate, a second", usual)
        bench.report(f"{burst:,} due at once, a second", drained)
        bench.report("over the usual rate", drained / usual, at_least=0.8)
        bench.report("peak memory", tidings.peak_mb(), "MB", at_most=300)


async def _schedule(tidings: Tidings, count: int, at: float) -> list[int]:
    return (await flood(tidings, Batches(count, send_at=time_text(at)))).tolist()


async def _lateness(tidings: Tidings) -> float:
    tidings.nginx.forget()
    due_at = {}
    for index in range(20):
        at = round(time.time() + 2 + index * 0.137, 3)
        body = {"user": f"user-{index}", "template": "order", "data": data(index), "send_at": time_text(at)}
        due_at[number((await tidings.call("POST", "/v1/notifications", body))["id"])] = at
    await tidings.nginx.wait_for(len(due_at))
    late = [(at - due_at[each]) * 1000 for each, at in tidings.nginx.times_of(due_at).items()]
    if min(late) < -1:
        raise Failure(f"One left {-min(late):.0f} ms before its time.")
    return max(late)


async def _drain_rate(tidings: Tidings, count: int, lead: float) -> float:
    tidings.nginx.forget()
    at = round(time.time() + lead)
    accepted = await _schedule(tidings, count, at)
    if time.time() > at:
        raise Failure("They fell due before they had all been scheduled.")
    await asyncio.sleep(at - time.time())
    ended = await tidings.nginx.wait_for(count)
    tidings.nginx.check_once(accepted)
    return count / (ended - at)
