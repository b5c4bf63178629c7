"""Other users' throughput before and after a million deliveries are blocked behind one user's retry."""

from functools import partial

from bench.harness import USERS, Batches, Bench, Failure, Tidings, flood, idle_latencies, measure_batches, until
from bench.harness.service import data

# nginx cannot look into a body before it answers, so the message that it fails is the only long one.
RULES = 'location / { if ($content_length ~ "^....") { access_log off; return 503; } return 204; }'
STUCK = f"user-{USERS}"  # One more than the load uses.


async def run(bench: Bench) -> None:
    count = bench.size(1_000_000)
    settings = {"channels": {"email": {"retry": ["1d"]}}}
    async with bench.service(settings, users=USERS + 1, rules=RULES, fresh=True) as tidings:
        before = await _rate(bench, tidings, "before", count)
        poison = {"user": STUCK, "template": "order", "data": data(0) | {"item": "x" * 1000}}
        await tidings.call("POST", "/v1/notifications", poison)
        await until(partial(tidings.has_any, "delivery_status=retrying"), "the first to fail", seconds=30)
        await flood(tidings, Batches(count, user=STUCK))
        await tidings.settle(count + 1, seconds=120 + count / 1000)
        after = await _rate(bench, tidings, f"{count:,} blocked", count)
        bench.report("ratio, allowing a tenth for noise", after / before, at_least=0.9)
        bench.report_latencies("idle, with them blocked", await idle_latencies(tidings), p50=10, p99=50)
        if await tidings.depth() < count + 1:
            raise Failure("Some did not stay blocked.")


async def _rate(bench: Bench, tidings: Tidings, name: str, count: int) -> float:
    rates = [(await measure_batches(tidings, min(count, 50_000))).rate for _ in range(bench.rounds)]
    return bench.report_rounds(name, rates)
