"""Other users' claims on a service with a million deliveries blocked behind one user's retry, and on one without."""

import time
from functools import partial

from bench.harness import USERS, Batches, Bench, Failure, Tidings, flood, idle_latencies, until
from bench.harness.service import data

# nginx cannot look into a body before it answers, so the message that it fails is the only long one.
RULES = 'location / { if ($content_length ~ "^....") { access_log off; return 503; } return 204; }'
STUCK = f"user-{USERS}"  # One more than the load uses.


async def run(bench: Bench) -> None:
    count = bench.size(1_000_000)
    service = partial(
        bench.service, {"channels": {"email": {"retry": ["1d"]}}}, users=USERS + 1, rules=RULES, fresh=True
    )
    async with service() as free, service() as blocked:
        poison = {"user": STUCK, "template": "order", "data": data(0) | {"item": "x" * 1000}}
        await blocked.call("POST", "/v1/notifications", poison)
        await until(partial(blocked.has_any, "delivery_status=retrying"), "the first to fail", seconds=30)
        await flood(blocked, Batches(count, user=STUCK))
        await blocked.settle(count + 1, seconds=120 + count / 1000)

        rounds = [
            [await _drain_rate(each, min(count, 20_000)) for each in (free, blocked)] for _ in range(bench.rounds)
        ]
        without, beside = zip(*rounds, strict=True)
        ratio = bench.report_rounds(f"{count:,} blocked", beside) / bench.report_rounds("none blocked", without)
        bench.report("ratio, allowing a tenth for noise", ratio, at_least=0.9)
        bench.report_latencies("idle, with them blocked", await idle_latencies(blocked), p50=10, p99=50)
        if await blocked.depth() < count + 1:
            raise Failure("Some did not stay blocked.")


async def _drain_rate(tidings: Tidings, count: int) -> float:
    """Of a backlog in the same lane. Intake is left out, since any million idempotency keys slow that."""
    stuck = await tidings.depth()
    await tidings.call("POST", "/v1/lanes/email/default/pause")
    accepted = await flood(tidings, Batches(count))
    await tidings.settle(stuck + count)
    tidings.nginx.forget()
    began = time.time()
    await tidings.call("POST", "/v1/lanes/email/default/resume")
    ended = await tidings.nginx.wait_for(count)
    await tidings.settle(stuck)
    tidings.nginx.check_once(accepted)
    return count / (ended - began)
